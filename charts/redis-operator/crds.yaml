# Written by `cargo xtask gen-crds` from the types in crates/redis-operator. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: redis.k8s.amaiz.com
spec:
  group: k8s.amaiz.com
  names:
    kind: Redis
    plural: redis
    singular: redis
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.master
      name: Master
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].reason
      name: Problem
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Redis or Valkey master with replicas, failed over by the operator.
        properties:
          spec:
            description: One master and its replicas.
            properties:
              affinity:
                description: The pods' affinity.
                nullable: true
                properties:
                  nodeAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            preference:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        maxItems: 1000
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        properties:
                          nodeSelectorTerms:
                            items:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                                matchFields:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                              type: object
                            maxItems: 1000
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            maxLength: 262144
                                            type: string
                                          values:
                                            items:
                                              maxLength: 262144
                                              type: string
                                            maxItems: 1000
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 1000
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 262144
                                        type: string
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            maxLength: 262144
                                            type: string
                                          values:
                                            items:
                                              maxLength: 262144
                                              type: string
                                            maxItems: 1000
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 1000
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 262144
                                        type: string
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                topologyKey:
                                  maxLength: 262144
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        maxItems: 1000
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 262144
                                    type: string
                                  maxProperties: 1000
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            mismatchLabelKeys:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 262144
                                    type: string
                                  maxProperties: 1000
                                  type: object
                              type: object
                            namespaces:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            topologyKey:
                              maxLength: 262144
                              type: string
                          required:
                          - topologyKey
                          type: object
                        maxItems: 1000
                        type: array
                    type: object
                  podAntiAffinity:
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            podAffinityTerm:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            maxLength: 262144
                                            type: string
                                          values:
                                            items:
                                              maxLength: 262144
                                              type: string
                                            maxItems: 1000
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 1000
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 262144
                                        type: string
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            maxLength: 262144
                                            type: string
                                          values:
                                            items:
                                              maxLength: 262144
                                              type: string
                                            maxItems: 1000
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 1000
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 262144
                                        type: string
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                topologyKey:
                                  maxLength: 262144
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        maxItems: 1000
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 262144
                                    type: string
                                  maxProperties: 1000
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            mismatchLabelKeys:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            namespaceSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        maxLength: 262144
                                        type: string
                                      operator:
                                        maxLength: 262144
                                        type: string
                                      values:
                                        items:
                                          maxLength: 262144
                                          type: string
                                        maxItems: 1000
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 1000
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 262144
                                    type: string
                                  maxProperties: 1000
                                  type: object
                              type: object
                            namespaces:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            topologyKey:
                              maxLength: 262144
                              type: string
                          required:
                          - topologyKey
                          type: object
                        maxItems: 1000
                        type: array
                    type: object
                type: object
              annotations:
                additionalProperties:
                  maxLength: 262144
                  type: string
                description: The pods' annotations. A change restarts them.
                maxProperties: 1000
                nullable: true
                type: object
              backup:
                description: >-
                  Backups as RDB files, taken from a replica. With one or two pods, the master
                  stands in for a missing one.
                nullable: true
                properties:
                  claimName:
                    description: A PersistentVolumeClaim in this namespace.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  daily:
                    description: Also keeps the last backup of each of this many days, in UTC. The default is 0.
                    format: int32
                    maximum: 10000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  daysAfterDrop:
                    description: >-
                      When a backup has less than half the bytes or keys of the one before, both stay
                      for this many days. The default is 14.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keep:
                    description: >-
                      How many of the newest backups of this resource and its current data are kept.
                      The default is 7.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  resources:
                    description: Requests and limits of the Job's containers.
                    nullable: true
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                            request:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                    type: object
                  s3:
                    description: A bucket of S3, or of a server that speaks its protocol.
                    nullable: true
                    properties:
                      bucket:
                        description: The bucket, which must exist.
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      caSecretName:
                        description: A Secret whose ca.crt is trusted beside the public authorities.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      credentialsSecretName:
                        description: >-
                          A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps
                          AWS_SESSION_TOKEN.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      endpoint:
                        description: The server's URL. The default is AWS.
                        maxLength: 1024
                        nullable: true
                        pattern: ^(https?://[^@\s]+)?$
                        type: string
                      prefix:
                        description: A folder in the bucket.
                        maxLength: 512
                        nullable: true
                        type: string
                      region:
                        description: The default is us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[A-Za-z0-9_-]*$
                        type: string
                      serviceAccountName:
                        description: The Job's service account, for a login by workload identity.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-validations:
                    - message: set credentialsSecretName or serviceAccountName
                      rule: has(self.credentialsSecretName) || has(self.serviceAccountName)
                  schedule:
                    description: A CronJob's schedule, in UTC. Without it, backups are taken only on request.
                    maxLength: 128
                    minLength: 1
                    nullable: true
                    type: string
                  weekly:
                    description: >-
                      Also keeps the last backup of each of this many weeks, from Monday to Sunday.
                      The default is 0.
                    format: int32
                    maximum: 10000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: set either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              config:
                additionalProperties:
                  maxLength: 262144
                  type: string
                description: |-
                  Directives, written as in redis.conf. A change is tried on one replica first, and restarts
                  the pods only if the server cannot take it live or a key was removed. With volumes, appendonly
                  is yes unless an allkeys maxmemory-policy or an empty save declares a cache. With a memory
                  limit, maxmemory is a little under half of it.
                maxProperties: 256
                nullable: true
                type: object
              dataVolumeClaimTemplate:
                description: >-
                  A volume for each pod, in place of an emptyDir. Later only its size can change,
                  upwards.
                nullable: true
                properties:
                  apiVersion:
                    maxLength: 262144
                    type: string
                  kind:
                    maxLength: 262144
                    type: string
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        maxProperties: 1000
                        type: object
                      creationTimestamp:
                        format: date-time
                        maxLength: 262144
                        type: string
                      deletionGracePeriodSeconds:
                        format: int64
                        type: integer
                      deletionTimestamp:
                        format: date-time
                        maxLength: 262144
                        type: string
                      finalizers:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        type: array
                      generateName:
                        maxLength: 262144
                        type: string
                      generation:
                        format: int64
                        type: integer
                      labels:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        maxProperties: 1000
                        type: object
                      managedFields:
                        items:
                          properties:
                            apiVersion:
                              maxLength: 262144
                              type: string
                            fieldsType:
                              maxLength: 262144
                              type: string
                            fieldsV1:
                              type: object
                            manager:
                              maxLength: 262144
                              type: string
                            operation:
                              maxLength: 262144
                              type: string
                            subresource:
                              maxLength: 262144
                              type: string
                            time:
                              format: date-time
                              maxLength: 262144
                              type: string
                          type: object
                        maxItems: 1000
                        type: array
                      name:
                        maxLength: 262144
                        type: string
                      namespace:
                        maxLength: 262144
                        type: string
                      ownerReferences:
                        items:
                          properties:
                            apiVersion:
                              maxLength: 262144
                              type: string
                            blockOwnerDeletion:
                              type: boolean
                            controller:
                              type: boolean
                            kind:
                              maxLength: 262144
                              type: string
                            name:
                              maxLength: 262144
                              type: string
                            uid:
                              maxLength: 262144
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          - uid
                          type: object
                        maxItems: 1000
                        type: array
                      resourceVersion:
                        maxLength: 262144
                        type: string
                      selfLink:
                        maxLength: 262144
                        type: string
                      uid:
                        maxLength: 262144
                        type: string
                    type: object
                  spec:
                    properties:
                      accessModes:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        type: array
                      dataSource:
                        properties:
                          apiGroup:
                            maxLength: 262144
                            type: string
                          kind:
                            maxLength: 262144
                            type: string
                          name:
                            maxLength: 262144
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      dataSourceRef:
                        properties:
                          apiGroup:
                            maxLength: 262144
                            type: string
                          kind:
                            maxLength: 262144
                            type: string
                          name:
                            maxLength: 262144
                            type: string
                          namespace:
                            maxLength: 262144
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      resources:
                        properties:
                          limits:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            maxProperties: 1000
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            maxProperties: 1000
                            type: object
                        type: object
                      selector:
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                operator:
                                  maxLength: 262144
                                  type: string
                                values:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            maxItems: 1000
                            type: array
                          matchLabels:
                            additionalProperties:
                              maxLength: 262144
                              type: string
                            maxProperties: 1000
                            type: object
                        type: object
                      storageClassName:
                        maxLength: 262144
                        type: string
                      volumeAttributesClassName:
                        maxLength: 262144
                        type: string
                      volumeMode:
                        maxLength: 262144
                        type: string
                      volumeName:
                        maxLength: 262144
                        type: string
                    type: object
                  status:
                    properties:
                      accessModes:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        type: array
                      allocatedResourceStatuses:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        maxProperties: 1000
                        type: object
                      allocatedResources:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        maxProperties: 1000
                        type: object
                      capacity:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        maxProperties: 1000
                        type: object
                      conditions:
                        items:
                          properties:
                            lastProbeTime:
                              format: date-time
                              maxLength: 262144
                              type: string
                            lastTransitionTime:
                              format: date-time
                              maxLength: 262144
                              type: string
                            message:
                              maxLength: 262144
                              type: string
                            reason:
                              maxLength: 262144
                              type: string
                            status:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                          required:
                          - status
                          - type
                          type: object
                        maxItems: 1000
                        type: array
                      currentVolumeAttributesClassName:
                        maxLength: 262144
                        type: string
                      modifyVolumeStatus:
                        properties:
                          status:
                            maxLength: 262144
                            type: string
                          targetVolumeAttributesClassName:
                            maxLength: 262144
                            type: string
                        required:
                        - status
                        type: object
                      phase:
                        maxLength: 262144
                        type: string
                    type: object
                type: object
              exporter:
                description: A redis_exporter beside each server, on port 9121.
                nullable: true
                properties:
                  env:
                    description: >-
                      Further environment variables. They follow the operator's own, and so can use
                      those, as in $(POD_NAME).
                    items:
                      properties:
                        name:
                          maxLength: 262144
                          type: string
                        value:
                          maxLength: 262144
                          type: string
                        valueFrom:
                          properties:
                            configMapKeyRef:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                name:
                                  maxLength: 262144
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              properties:
                                apiVersion:
                                  maxLength: 262144
                                  type: string
                                fieldPath:
                                  maxLength: 262144
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            fileKeyRef:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                optional:
                                  type: boolean
                                path:
                                  maxLength: 262144
                                  type: string
                                volumeName:
                                  maxLength: 262144
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                            resourceFieldRef:
                              properties:
                                containerName:
                                  maxLength: 262144
                                  type: string
                                divisor:
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                resource:
                                  maxLength: 262144
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                name:
                                  maxLength: 262144
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                    x-kubernetes-validations:
                    - message: REDIS_ALIAS is used by the operator
                      rule: self.all(each, each.name != 'REDIS_ALIAS')
                    - message: REDIS_ADDR is used by the operator
                      rule: self.all(each, each.name != 'REDIS_ADDR')
                    - message: REDIS_EXPORTER_DISABLE_SCRAPE_ENDPOINT is used by the operator
                      rule: self.all(each, each.name != 'REDIS_EXPORTER_DISABLE_SCRAPE_ENDPOINT')
                    - message: REDIS_USER is used by the operator
                      rule: self.all(each, each.name != 'REDIS_USER')
                    - message: REDIS_PASSWORD is used by the operator
                      rule: self.all(each, each.name != 'REDIS_PASSWORD')
                  image:
                    description: The image.
                    maxLength: 262144
                    minLength: 1
                    type: string
                  imagePullPolicy:
                    description: "When the image is pulled: Always, IfNotPresent or Never."
                    maxLength: 262144
                    nullable: true
                    pattern: ^(Always|IfNotPresent|Never)$
                    type: string
                  initialDelaySeconds:
                    description: How long after the container's start its probes begin.
                    format: int32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  resources:
                    description: Requests and limits.
                    nullable: true
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                            request:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                    type: object
                  securityContext:
                    description: The security context. The default passes the restricted Pod Security level.
                    nullable: true
                    properties:
                      allowPrivilegeEscalation:
                        type: boolean
                      appArmorProfile:
                        properties:
                          localhostProfile:
                            maxLength: 262144
                            type: string
                          type:
                            maxLength: 262144
                            type: string
                        required:
                        - type
                        type: object
                      capabilities:
                        properties:
                          add:
                            items:
                              maxLength: 262144
                              type: string
                            maxItems: 1000
                            type: array
                          drop:
                            items:
                              maxLength: 262144
                              type: string
                            maxItems: 1000
                            type: array
                        type: object
                      privileged:
                        type: boolean
                      procMount:
                        maxLength: 262144
                        type: string
                      readOnlyRootFilesystem:
                        type: boolean
                      runAsGroup:
                        format: int64
                        type: integer
                      runAsNonRoot:
                        type: boolean
                      runAsUser:
                        format: int64
                        type: integer
                      seLinuxOptions:
                        properties:
                          level:
                            maxLength: 262144
                            type: string
                          role:
                            maxLength: 262144
                            type: string
                          type:
                            maxLength: 262144
                            type: string
                          user:
                            maxLength: 262144
                            type: string
                        type: object
                      seccompProfile:
                        properties:
                          localhostProfile:
                            maxLength: 262144
                            type: string
                          type:
                            maxLength: 262144
                            type: string
                        required:
                        - type
                        type: object
                      windowsOptions:
                        properties:
                          gmsaCredentialSpec:
                            maxLength: 262144
                            type: string
                          gmsaCredentialSpecName:
                            maxLength: 262144
                            type: string
                          hostProcess:
                            type: boolean
                          runAsUserName:
                            maxLength: 262144
                            type: string
                        type: object
                    type: object
                  volumeMounts:
                    description: Further mounts, of the entries in spec.volumes.
                    items:
                      properties:
                        mountPath:
                          maxLength: 262144
                          type: string
                        mountPropagation:
                          maxLength: 262144
                          type: string
                        name:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        recursiveReadOnly:
                          maxLength: 262144
                          type: string
                        subPath:
                          maxLength: 262144
                          type: string
                        subPathExpr:
                          maxLength: 262144
                          type: string
                      required:
                      - mountPath
                      - name
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                    x-kubernetes-validations:
                    - message: /run/redis is used by the operator
                      rule: self.all(each, each.mountPath != '/run/redis')
                required:
                - image
                type: object
              failover:
                description: When and how a master is replaced.
                nullable: true
                properties:
                  downAfter:
                    description: How long a master's address may be silent. The default is 2s.
                    maxLength: 262144
                    nullable: true
                    pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                    type: string
                  onTotalLoss:
                    description: |-
                      What to do when every pod has lost its data: Wait blocks, and Bootstrap starts empty. The default
                      is Wait with volumes, unless config declares a cache.
                    enum:
                    - Bootstrap
                    - Wait
                    type: string
                  stalledAfter:
                    description: How long a master may accept connections and not answer. The default is 10s.
                    maxLength: 262144
                    nullable: true
                    pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                    type: string
                  waitForLease:
                    description: >-
                      Whether to wait the 4s in which a master that is cut off stops taking writes.
                      The default is true.
                    nullable: true
                    type: boolean
                  writeQuorum:
                    description: |-
                      Whether a master needs replicas to take writes. Preferred, the default, needs fewer once they
                      have been missing for 5s, or with two pods once the replica is gone. Required never does, so two
                      pods then refuse writes while either is away. Disabled needs none, and so allows two masters.
                    enum:
                    - Preferred
                    - Required
                    - Disabled
                    type: string
                type: object
              imagePullSecrets:
                description: The pods' pull secrets.
                items:
                  properties:
                    name:
                      maxLength: 262144
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 1000
                nullable: true
                type: array
              importFrom:
                description: |-
                  A running Redis or Valkey to follow, and to take over from at cutover. It is used only while the group has
                  never held data of its own.
                nullable: true
                properties:
                  cutover:
                    description: >-
                      Hands over as soon as nothing is in the way. Once this group is master, there
                      is no going back.
                    nullable: true
                    type: boolean
                  host:
                    description: |-
                      The name or address of the source, as a pod of this namespace reaches it. If it leads to a replica, that
                      replica's master is used.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        give only a name or an address here, the port in port, and the password in a
                        Secret
                      rule: self.matches('^([A-Za-z0-9._-]+|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,7})$')
                  method:
                    description: |-
                      Replicate, the default, follows the source while it takes writes. Copy is for a source that refuses PSYNC: it
                      reads every key once cutover is set, and needs the writers stopped.
                    enum:
                    - Replicate
                    - Copy
                    type: string
                  passwordSecretRef:
                    description: A key of a Secret in this namespace that holds the source's password.
                    nullable: true
                    properties:
                      key:
                        maxLength: 262144
                        type: string
                      name:
                        maxLength: 262144
                        type: string
                      optional:
                        type: boolean
                    required:
                    - key
                    - name
                    type: object
                  podLabels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: >-
                      Further labels for the pod that dials the source, such as one that the source's
                      NetworkPolicy asks for.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  port:
                    description: The source's port. The default is 6379.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  tls:
                    description: >-
                      Dials the source with TLS. With {}, its certificate must come from a public
                      authority.
                    nullable: true
                    properties:
                      secretName:
                        description: |-
                          A Secret with the source's authority in ca.crt, and with tls.crt and tls.key if the source asks for a
                          client certificate.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      serverName:
                        description: The name that the source's certificate must have. The default is host.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
                  username:
                    description: The user to log in as. The default is the default user.
                    maxLength: 256
                    nullable: true
                    type: string
                required:
                - host
                type: object
              initContainers:
                description: The pods' init containers.
                items:
                  properties:
                    args:
                      items:
                        maxLength: 262144
                        type: string
                      maxItems: 1000
                      type: array
                    command:
                      items:
                        maxLength: 262144
                        type: string
                      maxItems: 1000
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            maxLength: 262144
                            type: string
                          value:
                            maxLength: 262144
                            type: string
                          valueFrom:
                            properties:
                              configMapKeyRef:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                properties:
                                  apiVersion:
                                    maxLength: 262144
                                    type: string
                                  fieldPath:
                                    maxLength: 262144
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              fileKeyRef:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    maxLength: 262144
                                    type: string
                                  volumeName:
                                    maxLength: 262144
                                    type: string
                                required:
                                - key
                                - path
                                - volumeName
                                type: object
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    maxLength: 262144
                                    type: string
                                  divisor:
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    maxLength: 262144
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      maxItems: 1000
                      type: array
                    envFrom:
                      items:
                        properties:
                          configMapRef:
                            properties:
                              name:
                                maxLength: 262144
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                          prefix:
                            maxLength: 262144
                            type: string
                          secretRef:
                            properties:
                              name:
                                maxLength: 262144
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 1000
                      type: array
                    image:
                      maxLength: 262144
                      type: string
                    imagePullPolicy:
                      maxLength: 262144
                      type: string
                    lifecycle:
                      properties:
                        postStart:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        maxLength: 262144
                                        type: string
                                      value:
                                        maxLength: 262144
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 1000
                                  type: array
                                path:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  maxLength: 262144
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        preStop:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        maxLength: 262144
                                        type: string
                                      value:
                                        maxLength: 262144
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 1000
                                  type: array
                                path:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  maxLength: 262144
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        stopSignal:
                          maxLength: 262144
                          type: string
                      type: object
                    livenessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            port:
                              format: int32
                              type: integer
                            service:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    maxLength: 262144
                                    type: string
                                  value:
                                    maxLength: 262144
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 1000
                              type: array
                            path:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            scheme:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    name:
                      maxLength: 262144
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            format: int32
                            type: integer
                          hostIP:
                            maxLength: 262144
                            type: string
                          hostPort:
                            format: int32
                            type: integer
                          name:
                            maxLength: 262144
                            type: string
                          protocol:
                            maxLength: 262144
                            type: string
                        required:
                        - containerPort
                        type: object
                      maxItems: 1000
                      type: array
                    readinessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            port:
                              format: int32
                              type: integer
                            service:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    maxLength: 262144
                                    type: string
                                  value:
                                    maxLength: 262144
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 1000
                              type: array
                            path:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            scheme:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    resizePolicy:
                      items:
                        properties:
                          resourceName:
                            maxLength: 262144
                            type: string
                          restartPolicy:
                            maxLength: 262144
                            type: string
                        required:
                        - resourceName
                        - restartPolicy
                        type: object
                      maxItems: 1000
                      type: array
                    resources:
                      properties:
                        claims:
                          items:
                            properties:
                              name:
                                maxLength: 262144
                                type: string
                              request:
                                maxLength: 262144
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        limits:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 1000
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 1000
                          type: object
                      type: object
                    restartPolicy:
                      maxLength: 262144
                      type: string
                    restartPolicyRules:
                      items:
                        properties:
                          action:
                            maxLength: 262144
                            type: string
                          exitCodes:
                            properties:
                              operator:
                                maxLength: 262144
                                type: string
                              values:
                                items:
                                  format: int32
                                  type: integer
                                maxItems: 1000
                                type: array
                            required:
                            - operator
                            type: object
                        required:
                        - action
                        type: object
                      maxItems: 1000
                      type: array
                    securityContext:
                      properties:
                        allowPrivilegeEscalation:
                          type: boolean
                        appArmorProfile:
                          properties:
                            localhostProfile:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                          required:
                          - type
                          type: object
                        capabilities:
                          properties:
                            add:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            drop:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        privileged:
                          type: boolean
                        procMount:
                          maxLength: 262144
                          type: string
                        readOnlyRootFilesystem:
                          type: boolean
                        runAsGroup:
                          format: int64
                          type: integer
                        runAsNonRoot:
                          type: boolean
                        runAsUser:
                          format: int64
                          type: integer
                        seLinuxOptions:
                          properties:
                            level:
                              maxLength: 262144
                              type: string
                            role:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                            user:
                              maxLength: 262144
                              type: string
                          type: object
                        seccompProfile:
                          properties:
                            localhostProfile:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                          required:
                          - type
                          type: object
                        windowsOptions:
                          properties:
                            gmsaCredentialSpec:
                              maxLength: 262144
                              type: string
                            gmsaCredentialSpecName:
                              maxLength: 262144
                              type: string
                            hostProcess:
                              type: boolean
                            runAsUserName:
                              maxLength: 262144
                              type: string
                          type: object
                      type: object
                    startupProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            port:
                              format: int32
                              type: integer
                            service:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    maxLength: 262144
                                    type: string
                                  value:
                                    maxLength: 262144
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 1000
                              type: array
                            path:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            scheme:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    stdin:
                      type: boolean
                    stdinOnce:
                      type: boolean
                    terminationMessagePath:
                      maxLength: 262144
                      type: string
                    terminationMessagePolicy:
                      maxLength: 262144
                      type: string
                    tty:
                      type: boolean
                    volumeDevices:
                      items:
                        properties:
                          devicePath:
                            maxLength: 262144
                            type: string
                          name:
                            maxLength: 262144
                            type: string
                        required:
                        - devicePath
                        - name
                        type: object
                      maxItems: 1000
                      type: array
                    volumeMounts:
                      items:
                        properties:
                          mountPath:
                            maxLength: 262144
                            type: string
                          mountPropagation:
                            maxLength: 262144
                            type: string
                          name:
                            maxLength: 262144
                            type: string
                          readOnly:
                            type: boolean
                          recursiveReadOnly:
                            maxLength: 262144
                            type: string
                          subPath:
                            maxLength: 262144
                            type: string
                          subPathExpr:
                            maxLength: 262144
                            type: string
                        required:
                        - mountPath
                        - name
                        type: object
                      maxItems: 1000
                      type: array
                    workingDir:
                      maxLength: 262144
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 128
                nullable: true
                type: array
              monitoring:
                description: How Prometheus finds the exporters.
                nullable: true
                properties:
                  podMonitor:
                    description: A PodMonitor, if the cluster has that kind.
                    nullable: true
                    properties:
                      interval:
                        description: The time between scrapes. The default is Prometheus's own.
                        maxLength: 262144
                        nullable: true
                        pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                        type: string
                      labels:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        description: Labels by which your Prometheus selects monitors.
                        maxProperties: 1000
                        nullable: true
                        type: object
                    type: object
                type: object
              networkPolicy:
                description: |-
                  A NetworkPolicy that admits only the named clients, and keeps replication within the group. Without
                  this field, a new group that needs no login admits only its own namespace.
                nullable: true
                properties:
                  clients:
                    description: "The peers that may reach the servers, in place of the default: every pod of this namespace."
                    items:
                      properties:
                        ipBlock:
                          properties:
                            cidr:
                              maxLength: 262144
                              type: string
                            except:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    maxLength: 262144
                                    type: string
                                  values:
                                    items:
                                      maxLength: 262144
                                      type: string
                                    maxItems: 1000
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 1000
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 262144
                                type: string
                              maxProperties: 1000
                              type: object
                          type: object
                        podSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    maxLength: 262144
                                    type: string
                                  values:
                                    items:
                                      maxLength: 262144
                                      type: string
                                    maxItems: 1000
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 1000
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 262144
                                type: string
                              maxProperties: 1000
                              type: object
                          type: object
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                  enabled:
                    description: With false no NetworkPolicy is made, even for a database that has no login.
                    nullable: true
                    type: boolean
                  scrapers:
                    description: The peers that may reach the metrics. The default is everyone.
                    items:
                      properties:
                        ipBlock:
                          properties:
                            cidr:
                              maxLength: 262144
                              type: string
                            except:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    maxLength: 262144
                                    type: string
                                  values:
                                    items:
                                      maxLength: 262144
                                      type: string
                                    maxItems: 1000
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 1000
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 262144
                                type: string
                              maxProperties: 1000
                              type: object
                          type: object
                        podSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    maxLength: 262144
                                    type: string
                                  values:
                                    items:
                                      maxLength: 262144
                                      type: string
                                    maxItems: 1000
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 1000
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 262144
                                type: string
                              maxProperties: 1000
                              type: object
                          type: object
                      type: object
                    maxItems: 1000
                    minItems: 1
                    nullable: true
                    type: array
                type: object
              nodeSelector:
                additionalProperties:
                  maxLength: 262144
                  type: string
                description: The pods' node selector.
                maxProperties: 1000
                nullable: true
                type: object
              password:
                description: The password of the default user. Without it, that user needs none.
                nullable: true
                properties:
                  rotationGrace:
                    description: How long a replaced password still works. The default is 10m.
                    maxLength: 262144
                    nullable: true
                    pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                    type: string
                  secretKeyRef:
                    description: >-
                      A key of a Secret in this namespace. A change reaches the servers with no
                      restart.
                    properties:
                      key:
                        maxLength: 262144
                        type: string
                      name:
                        maxLength: 262144
                        type: string
                      optional:
                        type: boolean
                    required:
                    - key
                    - name
                    type: object
                required:
                - secretKeyRef
                type: object
              persistentVolumeClaimRetentionPolicy:
                description: Whether the volumes outlive the resource and a scale-down. By default they do.
                nullable: true
                properties:
                  whenDeleted:
                    description: "When the resource is deleted: Retain or Delete. With Delete, the deletion waits for the operator."
                    enum:
                    - Retain
                    - Delete
                    type: string
                  whenScaled:
                    description: "After a scale-down, once the remaining pods are in sync: Retain or Delete."
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
              podLabels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
                description: Labels for the servers' pods alone. A change needs no restart.
                maxProperties: 1000
                nullable: true
                type: object
                x-kubernetes-validations:
                - message: redis is used by the operator
                  rule: "!('redis' in self)"
                - message: k8s.amaiz.com/component is used by the operator
                  rule: "!('k8s.amaiz.com/component' in self)"
                - message: role is used by the operator
                  rule: "!('role' in self)"
                - message: app.kubernetes.io/managed-by is used by the operator
                  rule: "!('app.kubernetes.io/managed-by' in self)"
                - message: statefulset.kubernetes.io/pod-name is used by the operator
                  rule: "!('statefulset.kubernetes.io/pod-name' in self)"
                - message: apps.kubernetes.io/pod-index is used by the operator
                  rule: "!('apps.kubernetes.io/pod-index' in self)"
                - message: controller-revision-hash is used by the operator
                  rule: "!('controller-revision-hash' in self)"
                - message: each key must be a valid label name
                  rule: >-
                    self.all(key,
                    key.matches('^([-a-z0-9.]{1,253}/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                - message: redis-operator.deckhand/ is used by the operator
                  rule: self.all(key, !key.startsWith('redis-operator.deckhand/'))
              priorityClassName:
                description: The pods' priority class.
                maxLength: 262144
                nullable: true
                type: string
              redis:
                description: The server's container. The image needs a shell and redis-cli or valkey-cli.
                properties:
                  env:
                    description: >-
                      Further environment variables. They follow the operator's own, and so can use
                      those, as in $(POD_NAME).
                    items:
                      properties:
                        name:
                          maxLength: 262144
                          type: string
                        value:
                          maxLength: 262144
                          type: string
                        valueFrom:
                          properties:
                            configMapKeyRef:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                name:
                                  maxLength: 262144
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              properties:
                                apiVersion:
                                  maxLength: 262144
                                  type: string
                                fieldPath:
                                  maxLength: 262144
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            fileKeyRef:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                optional:
                                  type: boolean
                                path:
                                  maxLength: 262144
                                  type: string
                                volumeName:
                                  maxLength: 262144
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                            resourceFieldRef:
                              properties:
                                containerName:
                                  maxLength: 262144
                                  type: string
                                divisor:
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                resource:
                                  maxLength: 262144
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              properties:
                                key:
                                  maxLength: 262144
                                  type: string
                                name:
                                  maxLength: 262144
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                    x-kubernetes-validations:
                    - message: POD_NAME is used by the operator
                      rule: self.all(each, each.name != 'POD_NAME')
                    - message: POD_UID is used by the operator
                      rule: self.all(each, each.name != 'POD_UID')
                    - message: POD_IP is used by the operator
                      rule: self.all(each, each.name != 'POD_IP')
                    - message: REDISCLI_AUTH is used by the operator
                      rule: self.all(each, each.name != 'REDISCLI_AUTH')
                    - message: SET_ASIDE is used by the operator
                      rule: self.all(each, each.name != 'SET_ASIDE')
                  image:
                    description: The image.
                    maxLength: 262144
                    minLength: 1
                    type: string
                  imagePullPolicy:
                    description: "When the image is pulled: Always, IfNotPresent or Never."
                    maxLength: 262144
                    nullable: true
                    pattern: ^(Always|IfNotPresent|Never)$
                    type: string
                  initialDelaySeconds:
                    description: How long after the container's start its probes begin.
                    format: int32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  resources:
                    description: Requests and limits.
                    nullable: true
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                            request:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                    type: object
                  securityContext:
                    description: The security context. The default passes the restricted Pod Security level.
                    nullable: true
                    properties:
                      allowPrivilegeEscalation:
                        type: boolean
                      appArmorProfile:
                        properties:
                          localhostProfile:
                            maxLength: 262144
                            type: string
                          type:
                            maxLength: 262144
                            type: string
                        required:
                        - type
                        type: object
                      capabilities:
                        properties:
                          add:
                            items:
                              maxLength: 262144
                              type: string
                            maxItems: 1000
                            type: array
                          drop:
                            items:
                              maxLength: 262144
                              type: string
                            maxItems: 1000
                            type: array
                        type: object
                      privileged:
                        type: boolean
                      procMount:
                        maxLength: 262144
                        type: string
                      readOnlyRootFilesystem:
                        type: boolean
                      runAsGroup:
                        format: int64
                        type: integer
                      runAsNonRoot:
                        type: boolean
                      runAsUser:
                        format: int64
                        type: integer
                      seLinuxOptions:
                        properties:
                          level:
                            maxLength: 262144
                            type: string
                          role:
                            maxLength: 262144
                            type: string
                          type:
                            maxLength: 262144
                            type: string
                          user:
                            maxLength: 262144
                            type: string
                        type: object
                      seccompProfile:
                        properties:
                          localhostProfile:
                            maxLength: 262144
                            type: string
                          type:
                            maxLength: 262144
                            type: string
                        required:
                        - type
                        type: object
                      windowsOptions:
                        properties:
                          gmsaCredentialSpec:
                            maxLength: 262144
                            type: string
                          gmsaCredentialSpecName:
                            maxLength: 262144
                            type: string
                          hostProcess:
                            type: boolean
                          runAsUserName:
                            maxLength: 262144
                            type: string
                        type: object
                    type: object
                  volumeMounts:
                    description: Further mounts, of the entries in spec.volumes.
                    items:
                      properties:
                        mountPath:
                          maxLength: 262144
                          type: string
                        mountPropagation:
                          maxLength: 262144
                          type: string
                        name:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        recursiveReadOnly:
                          maxLength: 262144
                          type: string
                        subPath:
                          maxLength: 262144
                          type: string
                        subPathExpr:
                          maxLength: 262144
                          type: string
                      required:
                      - mountPath
                      - name
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                    x-kubernetes-validations:
                    - message: /config is used by the operator
                      rule: self.all(each, each.mountPath != '/config')
                    - message: /secret is used by the operator
                      rule: self.all(each, each.mountPath != '/secret')
                    - message: /run/redis is used by the operator
                      rule: self.all(each, each.mountPath != '/run/redis')
                    - message: /data is used by the operator
                      rule: self.all(each, each.mountPath != '/data')
                required:
                - image
                type: object
              replicas:
                description: |-
                  The number of pods, the master included. One pod has no failover. Two fail over, and depend on
                  the operator to go on when the replica is lost.
                format: int32
                maximum: 64.0
                minimum: 1.0
                type: integer
              restore:
                description: An RDB file to start from. It is used only while the group has never held data.
                nullable: true
                properties:
                  claimName:
                    description: A PersistentVolumeClaim in this namespace.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  file:
                    description: >-
                      Its name, at the top of the volume or under the prefix, or "latest" for the
                      newest if that is beyond doubt.
                    maxLength: 255
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                  s3:
                    description: A bucket of S3, or of a server that speaks its protocol.
                    nullable: true
                    properties:
                      bucket:
                        description: The bucket, which must exist.
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      caSecretName:
                        description: A Secret whose ca.crt is trusted beside the public authorities.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      credentialsSecretName:
                        description: >-
                          A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps
                          AWS_SESSION_TOKEN.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      endpoint:
                        description: The server's URL. The default is AWS.
                        maxLength: 1024
                        nullable: true
                        pattern: ^(https?://[^@\s]+)?$
                        type: string
                      prefix:
                        description: A folder in the bucket.
                        maxLength: 512
                        nullable: true
                        type: string
                      region:
                        description: The default is us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[A-Za-z0-9_-]*$
                        type: string
                      serviceAccountName:
                        description: The Job's service account, for a login by workload identity.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-validations:
                    - message: set credentialsSecretName or serviceAccountName
                      rule: has(self.credentialsSecretName) || has(self.serviceAccountName)
                required:
                - file
                type: object
                x-kubernetes-validations:
                - message: set either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              securityContext:
                description: >-
                  The pods' security context. The default passes the restricted Pod Security
                  level.
                nullable: true
                properties:
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        maxLength: 262144
                        type: string
                      type:
                        maxLength: 262144
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    maxLength: 262144
                    type: string
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    maxLength: 262144
                    type: string
                  seLinuxOptions:
                    properties:
                      level:
                        maxLength: 262144
                        type: string
                      role:
                        maxLength: 262144
                        type: string
                      type:
                        maxLength: 262144
                        type: string
                      user:
                        maxLength: 262144
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        maxLength: 262144
                        type: string
                      type:
                        maxLength: 262144
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    items:
                      format: int64
                      type: integer
                    maxItems: 1000
                    type: array
                  supplementalGroupsPolicy:
                    maxLength: 262144
                    type: string
                  sysctls:
                    items:
                      properties:
                        name:
                          maxLength: 262144
                          type: string
                        value:
                          maxLength: 262144
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 1000
                    type: array
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        maxLength: 262144
                        type: string
                      gmsaCredentialSpecName:
                        maxLength: 262144
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        maxLength: 262144
                        type: string
                    type: object
                type: object
              sentinel:
                description: >-
                  Answers Sentinel clients at the Service redis-NAME-sentinel, on port 26379.
                  Failover stays the operator's.
                nullable: true
                properties:
                  masterName:
                    description: The name that clients ask for. The default is mymaster.
                    maxLength: 128
                    nullable: true
                    pattern: ^[!-~]+$
                    type: string
                  passwordSecretRef:
                    description: |-
                      A key of a Secret in this namespace that holds the Sentinel's own password. Without it, any login
                      is accepted and none is needed.
                    nullable: true
                    properties:
                      key:
                        maxLength: 262144
                        type: string
                      name:
                        maxLength: 262144
                        type: string
                      optional:
                        type: boolean
                    required:
                    - key
                    - name
                    type: object
                  replicas:
                    description: The number of pods. The default is 2.
                    format: int32
                    maximum: 16.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  resources:
                    description: |-
                      Each pod's requests and limits. The default requests 10m of CPU and 16Mi of memory, and limits
                      memory to 256Mi.
                    nullable: true
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                            request:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 1000
                        type: object
                    type: object
                  tls:
                    description: |-
                      Whether the Sentinel speaks TLS. The default is true if spec.tls is set. A certificate of your own
                      must then also name redis-NAME-sentinel.NAMESPACE.svc.
                    nullable: true
                    type: boolean
                type: object
              service:
                description: The type and the annotations of the Service redis-NAME-master.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The Service's annotations. One that is removed here leaves the Service.
                    maxProperties: 1000
                    nullable: true
                    type: object
                    x-kubernetes-validations:
                    - message: redis-operator.deckhand/ is used by the operator
                      rule: self.all(key, !key.startsWith('redis-operator.deckhand/'))
                  loadBalancerSourceRanges:
                    description: The CIDR blocks that the load balancer admits. The default is everyone.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  type:
                    description: |-
                      ClusterIP, the default, NodePort or LoadBalancer. The last two leave out the exporter's port. In a group
                      with no login they need networkPolicy to have an ipBlock among its clients or to be turned off, and a
                      LoadBalancer also needs loadBalancerSourceRanges.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
                x-kubernetes-validations:
                - message: loadBalancerSourceRanges needs type LoadBalancer
                  rule: "!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges) == 0 || has(self.type) && self.type == 'LoadBalancer'"
              serviceAccountName:
                description: The pods' service account.
                maxLength: 262144
                nullable: true
                type: string
              sidecars:
                description: |-
                  Further containers beside each server. One with no securityContext gets the server's default. One that is
                  not ready keeps its pod out of every Service but the master's, and holds up a rolling update.
                items:
                  properties:
                    args:
                      items:
                        maxLength: 262144
                        type: string
                      maxItems: 1000
                      type: array
                    command:
                      items:
                        maxLength: 262144
                        type: string
                      maxItems: 1000
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            maxLength: 262144
                            type: string
                          value:
                            maxLength: 262144
                            type: string
                          valueFrom:
                            properties:
                              configMapKeyRef:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                properties:
                                  apiVersion:
                                    maxLength: 262144
                                    type: string
                                  fieldPath:
                                    maxLength: 262144
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              fileKeyRef:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    maxLength: 262144
                                    type: string
                                  volumeName:
                                    maxLength: 262144
                                    type: string
                                required:
                                - key
                                - path
                                - volumeName
                                type: object
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    maxLength: 262144
                                    type: string
                                  divisor:
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    maxLength: 262144
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                properties:
                                  key:
                                    maxLength: 262144
                                    type: string
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      maxItems: 1000
                      type: array
                    envFrom:
                      items:
                        properties:
                          configMapRef:
                            properties:
                              name:
                                maxLength: 262144
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                          prefix:
                            maxLength: 262144
                            type: string
                          secretRef:
                            properties:
                              name:
                                maxLength: 262144
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 1000
                      type: array
                    image:
                      maxLength: 262144
                      type: string
                    imagePullPolicy:
                      maxLength: 262144
                      type: string
                    lifecycle:
                      properties:
                        postStart:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        maxLength: 262144
                                        type: string
                                      value:
                                        maxLength: 262144
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 1000
                                  type: array
                                path:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  maxLength: 262144
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        preStop:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        maxLength: 262144
                                        type: string
                                      value:
                                        maxLength: 262144
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 1000
                                  type: array
                                path:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                scheme:
                                  maxLength: 262144
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  maxLength: 262144
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        stopSignal:
                          maxLength: 262144
                          type: string
                      type: object
                    livenessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            port:
                              format: int32
                              type: integer
                            service:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    maxLength: 262144
                                    type: string
                                  value:
                                    maxLength: 262144
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 1000
                              type: array
                            path:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            scheme:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    name:
                      maxLength: 262144
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            format: int32
                            type: integer
                          hostIP:
                            maxLength: 262144
                            type: string
                          hostPort:
                            format: int32
                            type: integer
                          name:
                            maxLength: 262144
                            type: string
                          protocol:
                            maxLength: 262144
                            type: string
                        required:
                        - containerPort
                        type: object
                      maxItems: 1000
                      type: array
                    readinessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            port:
                              format: int32
                              type: integer
                            service:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    maxLength: 262144
                                    type: string
                                  value:
                                    maxLength: 262144
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 1000
                              type: array
                            path:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            scheme:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    resizePolicy:
                      items:
                        properties:
                          resourceName:
                            maxLength: 262144
                            type: string
                          restartPolicy:
                            maxLength: 262144
                            type: string
                        required:
                        - resourceName
                        - restartPolicy
                        type: object
                      maxItems: 1000
                      type: array
                    resources:
                      properties:
                        claims:
                          items:
                            properties:
                              name:
                                maxLength: 262144
                                type: string
                              request:
                                maxLength: 262144
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        limits:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 1000
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 1000
                          type: object
                      type: object
                    restartPolicy:
                      maxLength: 262144
                      type: string
                    restartPolicyRules:
                      items:
                        properties:
                          action:
                            maxLength: 262144
                            type: string
                          exitCodes:
                            properties:
                              operator:
                                maxLength: 262144
                                type: string
                              values:
                                items:
                                  format: int32
                                  type: integer
                                maxItems: 1000
                                type: array
                            required:
                            - operator
                            type: object
                        required:
                        - action
                        type: object
                      maxItems: 1000
                      type: array
                    securityContext:
                      properties:
                        allowPrivilegeEscalation:
                          type: boolean
                        appArmorProfile:
                          properties:
                            localhostProfile:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                          required:
                          - type
                          type: object
                        capabilities:
                          properties:
                            add:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                            drop:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        privileged:
                          type: boolean
                        procMount:
                          maxLength: 262144
                          type: string
                        readOnlyRootFilesystem:
                          type: boolean
                        runAsGroup:
                          format: int64
                          type: integer
                        runAsNonRoot:
                          type: boolean
                        runAsUser:
                          format: int64
                          type: integer
                        seLinuxOptions:
                          properties:
                            level:
                              maxLength: 262144
                              type: string
                            role:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                            user:
                              maxLength: 262144
                              type: string
                          type: object
                        seccompProfile:
                          properties:
                            localhostProfile:
                              maxLength: 262144
                              type: string
                            type:
                              maxLength: 262144
                              type: string
                          required:
                          - type
                          type: object
                        windowsOptions:
                          properties:
                            gmsaCredentialSpec:
                              maxLength: 262144
                              type: string
                            gmsaCredentialSpecName:
                              maxLength: 262144
                              type: string
                            hostProcess:
                              type: boolean
                            runAsUserName:
                              maxLength: 262144
                              type: string
                          type: object
                      type: object
                    startupProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            port:
                              format: int32
                              type: integer
                            service:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    maxLength: 262144
                                    type: string
                                  value:
                                    maxLength: 262144
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 1000
                              type: array
                            path:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            scheme:
                              maxLength: 262144
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              maxLength: 262144
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    stdin:
                      type: boolean
                    stdinOnce:
                      type: boolean
                    terminationMessagePath:
                      maxLength: 262144
                      type: string
                    terminationMessagePolicy:
                      maxLength: 262144
                      type: string
                    tty:
                      type: boolean
                    volumeDevices:
                      items:
                        properties:
                          devicePath:
                            maxLength: 262144
                            type: string
                          name:
                            maxLength: 262144
                            type: string
                        required:
                        - devicePath
                        - name
                        type: object
                      maxItems: 1000
                      type: array
                    volumeMounts:
                      items:
                        properties:
                          mountPath:
                            maxLength: 262144
                            type: string
                          mountPropagation:
                            maxLength: 262144
                            type: string
                          name:
                            maxLength: 262144
                            type: string
                          readOnly:
                            type: boolean
                          recursiveReadOnly:
                            maxLength: 262144
                            type: string
                          subPath:
                            maxLength: 262144
                            type: string
                          subPathExpr:
                            maxLength: 262144
                            type: string
                        required:
                        - mountPath
                        - name
                        type: object
                      maxItems: 1000
                      type: array
                    workingDir:
                      maxLength: 262144
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 128
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: the name redis is used by the operator
                  rule: self.all(each, each.name != 'redis')
                - message: port 6379 is used by the operator
                  rule: self.all(each, !has(each.ports) || each.ports.all(p, p.containerPort != 6379))
                - message: port 6380 is used by the operator
                  rule: self.all(each, !has(each.ports) || each.ports.all(p, p.containerPort != 6380))
              tls:
                description: TLS on port 6380. It is turned on, renewed and turned off with no restart.
                nullable: true
                properties:
                  clientAuth:
                    description: |-
                      Whether clients show a certificate from ca.crt: None, the default, Optional or Required. The
                      servers' own must then allow clientAuth.
                    enum:
                    - None
                    - Optional
                    - Required
                    type: string
                  plaintext:
                    description: Keeps port 6379 open as well. The default is false.
                    nullable: true
                    type: boolean
                  secretName:
                    description: >-
                      A Secret with tls.crt, tls.key and ca.crt. The certificate must name
                      redis-NAME-master.NAMESPACE.svc.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  servingCert:
                    description: >-
                      Has the serving-cert operator issue that Secret, whose name is then
                      redis-NAME-tls by default.
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: "set secretName, or servingCert: true"
                  rule: has(self.secretName) || has(self.servingCert) && self.servingCert
              tolerations:
                description: The pods' tolerations.
                items:
                  properties:
                    effect:
                      maxLength: 262144
                      type: string
                    key:
                      maxLength: 262144
                      type: string
                    operator:
                      maxLength: 262144
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      maxLength: 262144
                      type: string
                  type: object
                maxItems: 1000
                nullable: true
                type: array
              topologySpreadConstraints:
                description: >-
                  How the pods are spread. The default is over hosts and zones, as far as
                  possible.
                items:
                  properties:
                    labelSelector:
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                maxLength: 262144
                                type: string
                              operator:
                                maxLength: 262144
                                type: string
                              values:
                                items:
                                  maxLength: 262144
                                  type: string
                                maxItems: 1000
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 1000
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 262144
                            type: string
                          maxProperties: 1000
                          type: object
                      type: object
                    matchLabelKeys:
                      items:
                        maxLength: 262144
                        type: string
                      maxItems: 1000
                      type: array
                    maxSkew:
                      format: int32
                      type: integer
                    minDomains:
                      format: int32
                      type: integer
                    nodeAffinityPolicy:
                      maxLength: 262144
                      type: string
                    nodeTaintsPolicy:
                      maxLength: 262144
                      type: string
                    topologyKey:
                      maxLength: 262144
                      type: string
                    whenUnsatisfiable:
                      maxLength: 262144
                      type: string
                  required:
                  - maxSkew
                  - topologyKey
                  - whenUnsatisfiable
                  type: object
                maxItems: 1000
                nullable: true
                type: array
              users:
                description: Further users. Any that is not listed here is deleted from the servers.
                items:
                  description: An ACL user.
                  properties:
                    name:
                      description: The name to log in with.
                      maxLength: 64
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                      type: string
                      x-kubernetes-validations:
                      - message: this name is reserved
                        rule: "!(self in ['default', 'operator', 'replication', 'probe', 'exporter'])"
                    passwordSecretRef:
                      description: A key of a Secret in this namespace that holds the password.
                      properties:
                        key:
                          maxLength: 262144
                          type: string
                        name:
                          maxLength: 262144
                          type: string
                        optional:
                          type: boolean
                      required:
                      - key
                      - name
                      type: object
                    rotationGrace:
                      description: How long a replaced password still works. The default is 10m.
                      maxLength: 262144
                      nullable: true
                      pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                      type: string
                    rules:
                      description: ACL rules without passwords, such as "~app:* &app:* +@all -@dangerous".
                      maxLength: 4096
                      type: string
                  required:
                  - name
                  - passwordSecretRef
                  - rules
                  type: object
                maxItems: 64
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              volumes:
                description: Further volumes, for volumeMounts, sidecars and init containers.
                items:
                  properties:
                    awsElasticBlockStore:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        partition:
                          format: int32
                          type: integer
                        readOnly:
                          type: boolean
                        volumeID:
                          maxLength: 262144
                          type: string
                      required:
                      - volumeID
                      type: object
                    azureDisk:
                      properties:
                        cachingMode:
                          maxLength: 262144
                          type: string
                        diskName:
                          maxLength: 262144
                          type: string
                        diskURI:
                          maxLength: 262144
                          type: string
                        fsType:
                          maxLength: 262144
                          type: string
                        kind:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - diskName
                      - diskURI
                      type: object
                    azureFile:
                      properties:
                        readOnly:
                          type: boolean
                        secretName:
                          maxLength: 262144
                          type: string
                        shareName:
                          maxLength: 262144
                          type: string
                      required:
                      - secretName
                      - shareName
                      type: object
                    cephfs:
                      properties:
                        monitors:
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          type: array
                        path:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        secretFile:
                          maxLength: 262144
                          type: string
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          maxLength: 262144
                          type: string
                      required:
                      - monitors
                      type: object
                    cinder:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        volumeID:
                          maxLength: 262144
                          type: string
                      required:
                      - volumeID
                      type: object
                    configMap:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        items:
                          items:
                            properties:
                              key:
                                maxLength: 262144
                                type: string
                              mode:
                                format: int32
                                type: integer
                              path:
                                maxLength: 262144
                                type: string
                            required:
                            - key
                            - path
                            type: object
                          maxItems: 1000
                          type: array
                        name:
                          maxLength: 262144
                          type: string
                        optional:
                          type: boolean
                      required:
                      - name
                      type: object
                    csi:
                      properties:
                        driver:
                          maxLength: 262144
                          type: string
                        fsType:
                          maxLength: 262144
                          type: string
                        nodePublishSecretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        readOnly:
                          type: boolean
                        volumeAttributes:
                          additionalProperties:
                            maxLength: 262144
                            type: string
                          maxProperties: 1000
                          type: object
                      required:
                      - driver
                      type: object
                    downwardAPI:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        items:
                          items:
                            properties:
                              fieldRef:
                                properties:
                                  apiVersion:
                                    maxLength: 262144
                                    type: string
                                  fieldPath:
                                    maxLength: 262144
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              mode:
                                format: int32
                                type: integer
                              path:
                                maxLength: 262144
                                type: string
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    maxLength: 262144
                                    type: string
                                  divisor:
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    maxLength: 262144
                                    type: string
                                required:
                                - resource
                                type: object
                            required:
                            - path
                            type: object
                          maxItems: 1000
                          type: array
                      type: object
                    emptyDir:
                      properties:
                        medium:
                          maxLength: 262144
                          type: string
                        sizeLimit:
                          nullable: true
                          x-kubernetes-int-or-string: true
                      type: object
                    ephemeral:
                      properties:
                        volumeClaimTemplate:
                          properties:
                            metadata:
                              properties:
                                annotations:
                                  additionalProperties:
                                    maxLength: 262144
                                    type: string
                                  maxProperties: 1000
                                  type: object
                                creationTimestamp:
                                  format: date-time
                                  maxLength: 262144
                                  type: string
                                deletionGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                deletionTimestamp:
                                  format: date-time
                                  maxLength: 262144
                                  type: string
                                finalizers:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                generateName:
                                  maxLength: 262144
                                  type: string
                                generation:
                                  format: int64
                                  type: integer
                                labels:
                                  additionalProperties:
                                    maxLength: 262144
                                    type: string
                                  maxProperties: 1000
                                  type: object
                                managedFields:
                                  items:
                                    properties:
                                      apiVersion:
                                        maxLength: 262144
                                        type: string
                                      fieldsType:
                                        maxLength: 262144
                                        type: string
                                      fieldsV1:
                                        type: object
                                      manager:
                                        maxLength: 262144
                                        type: string
                                      operation:
                                        maxLength: 262144
                                        type: string
                                      subresource:
                                        maxLength: 262144
                                        type: string
                                      time:
                                        format: date-time
                                        maxLength: 262144
                                        type: string
                                    type: object
                                  maxItems: 1000
                                  type: array
                                name:
                                  maxLength: 262144
                                  type: string
                                namespace:
                                  maxLength: 262144
                                  type: string
                                ownerReferences:
                                  items:
                                    properties:
                                      apiVersion:
                                        maxLength: 262144
                                        type: string
                                      blockOwnerDeletion:
                                        type: boolean
                                      controller:
                                        type: boolean
                                      kind:
                                        maxLength: 262144
                                        type: string
                                      name:
                                        maxLength: 262144
                                        type: string
                                      uid:
                                        maxLength: 262144
                                        type: string
                                    required:
                                    - apiVersion
                                    - kind
                                    - name
                                    - uid
                                    type: object
                                  maxItems: 1000
                                  type: array
                                resourceVersion:
                                  maxLength: 262144
                                  type: string
                                selfLink:
                                  maxLength: 262144
                                  type: string
                                uid:
                                  maxLength: 262144
                                  type: string
                              type: object
                            spec:
                              properties:
                                accessModes:
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                dataSource:
                                  properties:
                                    apiGroup:
                                      maxLength: 262144
                                      type: string
                                    kind:
                                      maxLength: 262144
                                      type: string
                                    name:
                                      maxLength: 262144
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                dataSourceRef:
                                  properties:
                                    apiGroup:
                                      maxLength: 262144
                                      type: string
                                    kind:
                                      maxLength: 262144
                                      type: string
                                    name:
                                      maxLength: 262144
                                      type: string
                                    namespace:
                                      maxLength: 262144
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                resources:
                                  properties:
                                    limits:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxProperties: 1000
                                      type: object
                                    requests:
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                selector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            maxLength: 262144
                                            type: string
                                          values:
                                            items:
                                              maxLength: 262144
                                              type: string
                                            maxItems: 1000
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 1000
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 262144
                                        type: string
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                storageClassName:
                                  maxLength: 262144
                                  type: string
                                volumeAttributesClassName:
                                  maxLength: 262144
                                  type: string
                                volumeMode:
                                  maxLength: 262144
                                  type: string
                                volumeName:
                                  maxLength: 262144
                                  type: string
                              type: object
                          required:
                          - spec
                          type: object
                      type: object
                    fc:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        lun:
                          format: int32
                          type: integer
                        readOnly:
                          type: boolean
                        targetWWNs:
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          type: array
                        wwids:
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          type: array
                      type: object
                    flexVolume:
                      properties:
                        driver:
                          maxLength: 262144
                          type: string
                        fsType:
                          maxLength: 262144
                          type: string
                        options:
                          additionalProperties:
                            maxLength: 262144
                            type: string
                          maxProperties: 1000
                          type: object
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - driver
                      type: object
                    flocker:
                      properties:
                        datasetName:
                          maxLength: 262144
                          type: string
                        datasetUUID:
                          maxLength: 262144
                          type: string
                      type: object
                    gcePersistentDisk:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        partition:
                          format: int32
                          type: integer
                        pdName:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - pdName
                      type: object
                    gitRepo:
                      properties:
                        directory:
                          maxLength: 262144
                          type: string
                        repository:
                          maxLength: 262144
                          type: string
                        revision:
                          maxLength: 262144
                          type: string
                      required:
                      - repository
                      type: object
                    glusterfs:
                      properties:
                        endpoints:
                          maxLength: 262144
                          type: string
                        path:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - endpoints
                      - path
                      type: object
                    hostPath:
                      properties:
                        path:
                          maxLength: 262144
                          type: string
                        type:
                          maxLength: 262144
                          type: string
                      required:
                      - path
                      type: object
                    image:
                      properties:
                        pullPolicy:
                          maxLength: 262144
                          type: string
                        reference:
                          maxLength: 262144
                          type: string
                      type: object
                    iscsi:
                      properties:
                        chapAuthDiscovery:
                          type: boolean
                        chapAuthSession:
                          type: boolean
                        fsType:
                          maxLength: 262144
                          type: string
                        initiatorName:
                          maxLength: 262144
                          type: string
                        iqn:
                          maxLength: 262144
                          type: string
                        iscsiInterface:
                          maxLength: 262144
                          type: string
                        lun:
                          format: int32
                          type: integer
                        portals:
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          type: array
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        targetPortal:
                          maxLength: 262144
                          type: string
                      required:
                      - iqn
                      - lun
                      - targetPortal
                      type: object
                    name:
                      maxLength: 262144
                      type: string
                    nfs:
                      properties:
                        path:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        server:
                          maxLength: 262144
                          type: string
                      required:
                      - path
                      - server
                      type: object
                    persistentVolumeClaim:
                      properties:
                        claimName:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - claimName
                      type: object
                    photonPersistentDisk:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        pdID:
                          maxLength: 262144
                          type: string
                      required:
                      - pdID
                      type: object
                    portworxVolume:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        volumeID:
                          maxLength: 262144
                          type: string
                      required:
                      - volumeID
                      type: object
                    projected:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        sources:
                          items:
                            properties:
                              clusterTrustBundle:
                                properties:
                                  labelSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              maxLength: 262144
                                              type: string
                                            operator:
                                              maxLength: 262144
                                              type: string
                                            values:
                                              items:
                                                maxLength: 262144
                                                type: string
                                              maxItems: 1000
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        maxItems: 1000
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          maxLength: 262144
                                          type: string
                                        maxProperties: 1000
                                        type: object
                                    type: object
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    maxLength: 262144
                                    type: string
                                  signerName:
                                    maxLength: 262144
                                    type: string
                                required:
                                - path
                                type: object
                              configMap:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        key:
                                          maxLength: 262144
                                          type: string
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          maxLength: 262144
                                          type: string
                                      required:
                                      - key
                                      - path
                                      type: object
                                    maxItems: 1000
                                    type: array
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              downwardAPI:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        fieldRef:
                                          properties:
                                            apiVersion:
                                              maxLength: 262144
                                              type: string
                                            fieldPath:
                                              maxLength: 262144
                                              type: string
                                          required:
                                          - fieldPath
                                          type: object
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          maxLength: 262144
                                          type: string
                                        resourceFieldRef:
                                          properties:
                                            containerName:
                                              maxLength: 262144
                                              type: string
                                            divisor:
                                              nullable: true
                                              x-kubernetes-int-or-string: true
                                            resource:
                                              maxLength: 262144
                                              type: string
                                          required:
                                          - resource
                                          type: object
                                      required:
                                      - path
                                      type: object
                                    maxItems: 1000
                                    type: array
                                type: object
                              podCertificate:
                                properties:
                                  certificateChainPath:
                                    maxLength: 262144
                                    type: string
                                  credentialBundlePath:
                                    maxLength: 262144
                                    type: string
                                  keyPath:
                                    maxLength: 262144
                                    type: string
                                  keyType:
                                    maxLength: 262144
                                    type: string
                                  maxExpirationSeconds:
                                    format: int32
                                    type: integer
                                  signerName:
                                    maxLength: 262144
                                    type: string
                                required:
                                - keyType
                                - signerName
                                type: object
                              secret:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        key:
                                          maxLength: 262144
                                          type: string
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          maxLength: 262144
                                          type: string
                                      required:
                                      - key
                                      - path
                                      type: object
                                    maxItems: 1000
                                    type: array
                                  name:
                                    maxLength: 262144
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              serviceAccountToken:
                                properties:
                                  audience:
                                    maxLength: 262144
                                    type: string
                                  expirationSeconds:
                                    format: int64
                                    type: integer
                                  path:
                                    maxLength: 262144
                                    type: string
                                required:
                                - path
                                type: object
                            type: object
                          maxItems: 1000
                          type: array
                      type: object
                    quobyte:
                      properties:
                        group:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        registry:
                          maxLength: 262144
                          type: string
                        tenant:
                          maxLength: 262144
                          type: string
                        user:
                          maxLength: 262144
                          type: string
                        volume:
                          maxLength: 262144
                          type: string
                      required:
                      - registry
                      - volume
                      type: object
                    rbd:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        image:
                          maxLength: 262144
                          type: string
                        keyring:
                          maxLength: 262144
                          type: string
                        monitors:
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          type: array
                        pool:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          maxLength: 262144
                          type: string
                      required:
                      - image
                      - monitors
                      type: object
                    scaleIO:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        gateway:
                          maxLength: 262144
                          type: string
                        protectionDomain:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        sslEnabled:
                          type: boolean
                        storageMode:
                          maxLength: 262144
                          type: string
                        storagePool:
                          maxLength: 262144
                          type: string
                        system:
                          maxLength: 262144
                          type: string
                        volumeName:
                          maxLength: 262144
                          type: string
                      required:
                      - gateway
                      - secretRef
                      - system
                      type: object
                    secret:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        items:
                          items:
                            properties:
                              key:
                                maxLength: 262144
                                type: string
                              mode:
                                format: int32
                                type: integer
                              path:
                                maxLength: 262144
                                type: string
                            required:
                            - key
                            - path
                            type: object
                          maxItems: 1000
                          type: array
                        optional:
                          type: boolean
                        secretName:
                          maxLength: 262144
                          type: string
                      type: object
                    storageos:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        volumeName:
                          maxLength: 262144
                          type: string
                        volumeNamespace:
                          maxLength: 262144
                          type: string
                      type: object
                    vsphereVolume:
                      properties:
                        fsType:
                          maxLength: 262144
                          type: string
                        storagePolicyID:
                          maxLength: 262144
                          type: string
                        storagePolicyName:
                          maxLength: 262144
                          type: string
                        volumePath:
                          maxLength: 262144
                          type: string
                      required:
                      - volumePath
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 128
                nullable: true
                type: array
            required:
            - redis
            - replicas
            type: object
            x-kubernetes-validations:
            - message: the name exporter in spec.sidecars is used by spec.exporter
              rule: "!has(self.exporter) || !has(self.sidecars) || self.sidecars.all(each, each.name != 'exporter')"
            - message: port 9121 in spec.sidecars is used by spec.exporter
              rule: "!has(self.exporter) || !has(self.sidecars) || self.sidecars.all(each, !has(each.ports) || each.ports.all(p, p.containerPort != 9121))"
          status:
            default:
              observedGeneration: -1
            description: What the operator has seen and decided.
            nullable: true
            properties:
              chosenBackup:
                description: The backup that "latest" in spec.restore stood for.
                nullable: true
                properties:
                  file:
                    description: Its name.
                    type: string
                  target:
                    description: >-
                      A checksum of where it was looked for. For another volume or bucket, the choice
                      is made anew.
                    type: string
                required:
                - file
                - target
                type: object
              conditions:
                default: []
                description: >-
                  Ready, Progressing and ConfigApplied. Others are present only while they have
                  something to say.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              import:
                description: >-
                  How far spec.importFrom has come. The condition Imported says what is in the
                  way.
                nullable: true
                properties:
                  keys:
                    default: 0
                    description: The keys of the pod that has the most.
                    format: int64
                    type: integer
                  lagBytes:
                    description: >-
                      How much of the source's writes the slowest pod lacks. It is absent until every
                      pod is in sync.
                    format: int64
                    nullable: true
                    type: integer
                  oldMaster:
                    description: |-
                      What the old master was when the import ended: a Replica of this group, ReadOnly with the data of the
                      cut-over, or Unknown.
                    enum:
                    - Replica
                    - ReadOnly
                    - Unknown
                    type: string
                  phase:
                    description: |-
                      Checking, Syncing, Following, CuttingOver, Finishing and Done, in that order. Held means that the source
                      has lost data that this group still has.
                    enum:
                    - Checking
                    - Syncing
                    - Following
                    - Held
                    - CuttingOver
                    - Finishing
                    - Done
                    type: string
                  reason:
                    description: >-
                      What the import is doing in that phase, or what is in its way. The condition
                      Imported explains it.
                    enum:
                    - Checking
                    - Syncing
                    - ReadyToCutOver
                    - CuttingOver
                    - Imported
                    - NotNew
                    - Abandoned
                    - ProxyUnavailable
                    - SourceUnreachable
                    - SourceUnsuitable
                    - SourceLostData
                    - IncompatibleVersion
                    - NotEnoughMemory
                    - SyncRefused
                    - SourceStillWritten
                    - SourceCannotLogIn
                    - SentinelsWatching
                    type: string
                  receivedBytes:
                    description: How much of the first sync has arrived. It is absent once every pod is in sync.
                    format: int64
                    nullable: true
                    type: integer
                  source:
                    default: ""
                    description: The source's product and version.
                    type: string
                  sourceKeys:
                    default: 0
                    description: The keys of the source.
                    format: int64
                    type: integer
                  updated:
                    description: When the figures last changed.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              lastBackup:
                description: How the backups have gone.
                nullable: true
                properties:
                  failure:
                    description: What has gone wrong since.
                    nullable: true
                    type: string
                  file:
                    description: The name of the last backup that was stored.
                    nullable: true
                    type: string
                  request:
                    description: The last request for which a Job was made.
                    nullable: true
                    type: string
                  time:
                    description: When it was stored.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              lastFailover:
                description: The last change of master, planned or not.
                nullable: true
                properties:
                  duration:
                    description: >-
                      From the old master's last answer until the new one took writes, unless the
                      operator restarted.
                    nullable: true
                    type: string
                  from:
                    description: The old master's pod.
                    type: string
                  reason:
                    description: Why the master changed.
                    type: string
                  time:
                    description: When the new master began to serve.
                    format: date-time
                    type: string
                  to:
                    description: The new master's pod.
                    type: string
                required:
                - from
                - reason
                - time
                - to
                type: object
              mark:
                description: How far the data on the volumes is known to have come. A cache has none.
                nullable: true
                properties:
                  hold:
                    description: >-
                      Present from when the data came back behind the mark until a person accepts
                      that.
                    nullable: true
                    properties:
                      found:
                        description: What came back.
                        properties:
                          index:
                            description: >-
                              A number that rises with writes and deletes alike, such as a revision or a Raft
                              index.
                            format: int64
                            nullable: true
                            type: integer
                          keys:
                            description: The number of keys that do not expire, if the database counts them.
                            format: int64
                            nullable: true
                            type: integer
                        type: object
                      token:
                        description: >-
                          The value of the annotation accept-data-loss that ends this hold, and no later
                          one.
                        type: string
                    required:
                    - found
                    - token
                    type: object
                  index:
                    description: >-
                      A number that rises with writes and deletes alike, such as a revision or a Raft
                      index.
                    format: int64
                    nullable: true
                    type: integer
                  keys:
                    description: The number of keys that do not expire, if the database counts them.
                    format: int64
                    nullable: true
                    type: integer
                  logs:
                    additionalProperties:
                      properties:
                        base:
                          description: The bytes that the log's last rewrite left. Always 0 for Redis 6.2.
                          format: int64
                          type: integer
                        size:
                          description: The log's whole size in bytes.
                          format: int64
                          type: integer
                      required:
                      - base
                      - size
                      type: object
                    description: The append-only logs at that point, by pod.
                    type: object
                  offset:
                    default: 0
                    description: The master's replication offset at that point.
                    format: int64
                    type: integer
                  time:
                    description: When that was recorded.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              master:
                default: ""
                description: The master's pod.
                type: string
              observedGeneration:
                default: -1
                description: The generation that the conditions Reconciling and Stalled describe.
                format: int64
                type: integer
              readyReplicas:
                default: 0
                description: The pods that are ready.
                format: int64
                type: integer
              replicas:
                default: 0
                description: The master and the replicas that are in sync with it.
                format: int64
                type: integer
              selector:
                default: ""
                description: The label selector of the pods.
                type: string
              token:
                default: ""
                description: >-
                  What a switchover, force-promote or restore annotation must end in, after a
                  slash, to be obeyed.
                type: string
              topology:
                description: Who is master, since when and why. It is written before the operator acts on it.
                nullable: true
                properties:
                  earlier:
                    description: >-
                      Pods that served shortly before the previous master, or were promoted by hand,
                      and may still have clients who take them for the master.
                    items:
                      type: string
                    type: array
                  emptied:
                    description: >-
                      When the group last lost all of its data and went on empty, without waiting for
                      a person.
                    format: date-time
                    nullable: true
                    type: string
                  epoch:
                    description: Rises with each promotion.
                    format: int64
                    type: integer
                  followers:
                    default: []
                    description: Every other process that may follow a master, until it is known to have ended.
                    items:
                      description: A process that may follow a master.
                      properties:
                        inSync:
                          description: Whether the process kept up with the master when the master last took writes.
                          type: boolean
                        ip:
                          description: The pod's address.
                          type: string
                        node:
                          description: The pod's node.
                          type: string
                        pod:
                          description: The name of the server's pod.
                          type: string
                        runId:
                          description: The run_id in the server's INFO.
                          type: string
                        uid:
                          description: The UID of that pod.
                          type: string
                      required:
                      - inSync
                      - ip
                      - node
                      - pod
                      - runId
                      - uid
                      type: object
                    type: array
                  generation:
                    default: 0
                    description: >-
                      The epoch in which the data was last created, lost or in doubt. It is part of a
                      backup's name.
                    format: int64
                    type: integer
                  master:
                    description: The only process that may be master.
                    properties:
                      ip:
                        description: The pod's address.
                        type: string
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The name of the server's pod.
                        type: string
                      runId:
                        description: The run_id in the server's INFO.
                        type: string
                      uid:
                        description: The UID of that pod.
                        type: string
                    required:
                    - ip
                    - node
                    - pod
                    - runId
                    - uid
                    type: object
                  orders:
                    additionalProperties:
                      type: string
                    description: The annotations that have been obeyed, so that none is obeyed twice.
                    type: object
                  phase:
                    description: Stable, Promoting, or Switching to the successor.
                    enum:
                    - Stable
                    - Promoting
                    - Switching
                    type: string
                  previous:
                    description: The master that served before this one.
                    nullable: true
                    properties:
                      ip:
                        description: The pod's address.
                        type: string
                      node:
                        description: The pod's node.
                        type: string
                      pod:
                        description: The name of the server's pod.
                        type: string
                      runId:
                        description: The run_id in the server's INFO.
                        type: string
                      uid:
                        description: The UID of that pod.
                        type: string
                    required:
                    - ip
                    - node
                    - pod
                    - runId
                    - uid
                    type: object
                  reason:
                    description: Why the master was chosen.
                    type: string
                  replids:
                    default: []
                    description: The last replication IDs, newest first.
                    items:
                      type: string
                    type: array
                  restore:
                    description: The last restore in place.
                    nullable: true
                    properties:
                      failure:
                        description: >-
                          Why the restore has failed. Until the stage is Failed, the old data is being
                          put back.
                        nullable: true
                        type: string
                      file:
                        description: The backup to load. Its name replaces "latest" before writes stop.
                        type: string
                      loader:
                        description: The run ID of the server that loads the backup.
                        nullable: true
                        type: string
                      safetyBackup:
                        description: The backup of the data that the restore replaces. Retention never removes it.
                        nullable: true
                        type: string
                      stage:
                        description: >-
                          Checking, then Saving, Loading and Copying while writes are stopped, and in the
                          end Done or Failed.
                        enum:
                        - Checking
                        - Saving
                        - Loading
                        - Copying
                        - Done
                        - Failed
                        type: string
                      token:
                        description: The token that the restore annotation carried.
                        type: string
                    required:
                    - file
                    - stage
                    - token
                    type: object
                  restored:
                    description: Whether the group started from spec.restore.
                    type: boolean
                  since:
                    description: When the master was chosen, or once the phase is Stable, when it began to serve.
                    format: date-time
                    type: string
                  size:
                    description: >-
                      The number of pods that may hold the newest data. The StatefulSet never has
                      fewer.
                    format: int32
                    type: integer
                  stale:
                    description: >-
                      Pods that may hold other data than the group's, because of a restore in place.
                      None is promoted until it has synced.
                    items:
                      type: string
                    type: array
                  standIn:
                    description: >-
                      Whether a group of one has a temporary second pod, which holds the data while
                      the first is replaced.
                    type: boolean
                  successor:
                    description: The pod that the master is handing over to.
                    nullable: true
                    properties:
                      pod:
                        description: The name of the successor's pod.
                        type: string
                      reason:
                        description: Why the master hands over.
                        type: string
                    required:
                    - pod
                    - reason
                    type: object
                  writeQuorum:
                    description: The master takes writes only while it hears from at least this many replicas.
                    format: int32
                    type: integer
                required:
                - epoch
                - master
                - phase
                - reason
                - since
                - size
                - writeQuorum
                type: object
            type: object
        required:
        - spec
        title: Redis
        type: object
        x-kubernetes-validations:
        - message: spec.monitoring.podMonitor needs spec.exporter
          rule: "!has(self.spec.monitoring) || !has(self.spec.monitoring.podMonitor) || has(self.spec.exporter)"
        - message: set spec.restore or spec.importFrom, not both
          rule: "!has(self.spec.restore) || !has(self.spec.importFrom)"
        - message: >-
            spec.failover.writeQuorum Required needs a replica, so spec.replicas must be at
            least 2
          rule: >-
            self.spec.replicas > 1 || !has(self.spec.failover) ||
            !has(self.spec.failover.writeQuorum) || self.spec.failover.writeQuorum != 'Required'
        - message: spec.sentinel.tls needs spec.tls
          rule: "!has(self.spec.sentinel) || !has(self.spec.sentinel.tls) || !self.spec.sentinel.tls || has(self.spec.tls)"
        - message: >-
            spec.service.type would open a group with no login to the outside. Set
            spec.password. Or name the clients with an ipBlock in spec.networkPolicy.clients, and for
            a LoadBalancer in spec.service.loadBalancerSourceRanges too
          rule: >-
            self.spec.?service.?type.orValue('ClusterIP') == 'ClusterIP' ||
            has(self.spec.password) || self.spec.?tls.?clientAuth.orValue('') == 'Required' &&
            !self.spec.?tls.?plaintext.orValue(false) || (self.spec.service.type == 'NodePort' ||
            size(self.spec.service.?loadBalancerSourceRanges.orValue([])) > 0) &&
            (!self.spec.?networkPolicy.?enabled.orValue(true) || has(self.spec.networkPolicy) &&
            has(self.spec.networkPolicy.clients) && self.spec.networkPolicy.clients.exists(peer,
            has(peer.ipBlock)))
        - message: metadata.name must have at most 46 characters and no dot
          rule: self.metadata.name.matches('^[a-z0-9-]{1,46}$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    deckhand/shared: "true"
  name: redisfailovers.databases.spotahome.com
spec:
  group: databases.spotahome.com
  names:
    kind: RedisFailover
    plural: redisfailovers
    shortNames:
    - rf
    singular: redisfailover
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.master
      name: Master
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="TakenOver")].reason
      name: Take-over
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].reason
      name: Problem
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A Redis or Valkey master with replicas, described as for
          spotahome/redis-operator. The condition UnsupportedFields names any field that is set and not listed
          here.
        properties:
          spec:
            description: One master and its replicas, with an endpoint for Sentinel clients.
            properties:
              auth:
                description: The default user's password.
                nullable: true
                properties:
                  secretPath:
                    description: A Secret with the key password. A change reaches the servers with no restart.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              bootstrapNode:
                description: Refused. To follow another server, use a Redis resource with spec.importFrom.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              labelWhitelist:
                description: >-
                  Regular expressions. If there are any, the children get only the resource's
                  labels whose keys match one.
                items:
                  type: string
                nullable: true
                type: array
              redis:
                description: The servers.
                nullable: true
                properties:
                  affinity:
                    description: The pods' affinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  containerSecurityContext:
                    description: >-
                      The server's security context. The default passes the restricted Pod Security
                      level.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  customCommandRenames:
                    description: >-
                      Commands to turn off, by renaming them to the empty string. Any other new name
                      is refused.
                    items:
                      description: A command and its new name.
                      properties:
                        from:
                          description: The command.
                          nullable: true
                          type: string
                        to:
                          description: The empty string.
                          nullable: true
                          type: string
                      type: object
                    nullable: true
                    type: array
                  customConfig:
                    description: >-
                      Lines of redis.conf, which work as spec.config of a Redis does. A memory limit
                      sets no maxmemory.
                    items:
                      type: string
                    nullable: true
                    type: array
                  exporter:
                    description: A redis_exporter beside each server, behind the Service rfr-NAME.
                    nullable: true
                    properties:
                      containerSecurityContext:
                        description: The security context. The default passes the restricted Pod Security level.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      enabled:
                        description: Whether there is one. The default is false.
                        nullable: true
                        type: boolean
                      env:
                        description: Further environment variables.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                      image:
                        description: The image. The default is quay.io/oliver006/redis_exporter:v1.43.0.
                        nullable: true
                        type: string
                      imagePullPolicy:
                        description: When the image is pulled.
                        nullable: true
                        type: string
                      resources:
                        description: Requests and limits. The default is 10m and 50Mi, up to 1 and 100Mi.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  extraContainers:
                    description: >-
                      Containers beside the server. They get REDIS_ADDR, REDIS_PORT, REDIS_USER and
                      REDIS_PASSWORD.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  extraVolumeMounts:
                    description: Further mounts of the server's container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  extraVolumes:
                    description: Further volumes.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  image:
                    description: >-
                      The image, of Redis 6.2 or later or of Valkey. The default is
                      redis:6.2.6-alpine.
                    nullable: true
                    type: string
                  imagePullPolicy:
                    description: When the image is pulled.
                    nullable: true
                    type: string
                  imagePullSecrets:
                    description: The pods' pull secrets.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  initContainers:
                    description: The pods' init containers.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The pods' node selector.
                    nullable: true
                    type: object
                  podAnnotations:
                    additionalProperties:
                      type: string
                    description: The pods' annotations. A change restarts them.
                    nullable: true
                    type: object
                  port:
                    description: >-
                      The port of the Services rfrm-NAME and rfrs-NAME. The pods listen on 6379,
                      which is also the default.
                    format: int32
                    nullable: true
                    type: integer
                  priorityClassName:
                    description: The pods' priority class.
                    nullable: true
                    type: string
                  replicas:
                    description: The number of pods, the master included. The default is 3, and the most is 64.
                    format: int32
                    nullable: true
                    type: integer
                  resources:
                    description: The server's requests and limits.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  securityContext:
                    description: >-
                      The pods' security context. The default passes the restricted Pod Security
                      level.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The pods' service account.
                    nullable: true
                    type: string
                  serviceAnnotations:
                    additionalProperties:
                      type: string
                    description: The annotations of the Services rfrm-NAME, rfrs-NAME and rfr-NAME.
                    nullable: true
                    type: object
                  storage:
                    description: Where the data is. The default is an emptyDir.
                    nullable: true
                    properties:
                      keepAfterDeletion:
                        description: Whether the volumes outlive the resource. The default is false.
                        nullable: true
                        type: boolean
                      persistentVolumeClaim:
                        description: The template of each pod's volume. Later only its size can change, upwards.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  tolerations:
                    description: The pods' tolerations.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    description: >-
                      How the pods are spread. The default is over hosts and zones, as far as
                      possible.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sentinel:
                description: >-
                  The pods that answer Sentinel clients. Failover is the operator's, so they run
                  no Sentinel.
                nullable: true
                properties:
                  disableMyMaster:
                    description: >-
                      Gives the set the resource's name in place of mymaster, as Freshworks' fork
                      does.
                    nullable: true
                    type: boolean
                  podAnnotations:
                    additionalProperties:
                      type: string
                    description: Their annotations.
                    nullable: true
                    type: object
                  replicas:
                    description: The number of pods. They need no quorum, so the default is 2.
                    format: int32
                    nullable: true
                    type: integer
                  resources:
                    description: Their requests and limits.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAnnotations:
                    additionalProperties:
                      type: string
                    description: The annotations of the Service rfs-NAME.
                    nullable: true
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default: {}
            description: The status of a Redis, and how far a take-over has come.
            properties:
              definition:
                default: deckhand
                description: Whose CustomResourceDefinition this is.
                type: string
              observedGeneration:
                default: -1
                description: The generation that was last seen.
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: RedisFailover
        type: object
    served: true
    storage: true
    subresources:
      status: {}
