# Written by `cargo xtask gen-crds` from the types in crates/db-inspector. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: arangodeployments.database.arangodb.com
spec:
  group: database.arangodb.com
  names:
    kind: ArangoDeployment
    plural: arangodeployments
    shortNames:
    - arangodb
    - arango
    singular: arangodeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.current-image.arangodb-version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='UpToDate')].reason
      name: State
      type: string
    - jsonPath: .status.plan[0].type
      name: Action
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: An ArangoDB server or cluster, managed member by member
        properties:
          spec:
            properties:
              ClusterDomain:
                description: Appended to the members' names after .svc. It cannot change.
                maxLength: 128
                nullable: true
                pattern: ^[-.a-z0-9]*$
                type: string
              agents:
                description: The agents, which store the cluster's configuration. Their count cannot change.
                properties:
                  affinity:
                    description: A podAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Annotations for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    description: A podAntiAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    description: >-
                      Options for arangod. Those for identity, addresses, directory, authentication,
                      TLS and upgrades are refused.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    description: The number of servers. The default is 3, and 1 for single.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    description: Environment variables for arangod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    description: Further init containers.
                    nullable: true
                    properties:
                      containers:
                        description: Init containers that run before the operator's own.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Labels for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    description: A count above this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    description: A count below this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    description: A nodeAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The labels that a node must have.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    description: Whether arangod is told its CPU limit. The default is true.
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    description: Whether arangod is told its memory limit. The default is true.
                    nullable: true
                    type: boolean
                  priorityClassName:
                    description: The Pods' PriorityClass.
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    description: Changes to the probes of arangod's container.
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        description: An older spelling of readinessProbeDisabled.
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        description: Leaves out the liveness probe.
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        description: The liveness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        description: Leaves out the readiness probe.
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        description: The readiness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        description: Leaves out the startup probe.
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        description: The startup probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    description: >-
                      runtime (the default), or rotate to restart a member whose file system waits to
                      be grown.
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    description: The requests and limits of arangod's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    description: The scheduler that places the Pods.
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    description: >-
                      Changes to the default security context, which runs as user 1000 and passes the
                      restricted level.
                    nullable: true
                    properties:
                      addCapabilities:
                        description: The capabilities to give it.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        description: Whether a process may gain rights.
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        description: Whether the container starts from no capabilities. The default is true.
                        nullable: true
                        type: boolean
                      fsGroup:
                        description: The group that owns the volumes.
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        description: Whether the container has the host's rights.
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        description: Whether the image's files are read-only.
                        nullable: true
                        type: boolean
                      runAsGroup:
                        description: The group's ID.
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        description: Whether the kubelet refuses to run it as root.
                        nullable: true
                        type: boolean
                      runAsUser:
                        description: The user's ID.
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        description: The container's seLinuxOptions.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        description: A seccompProfile.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        description: The IDs of further groups.
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The Pods' ServiceAccount.
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    description: Further containers.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    description: The volumes' StorageClass, unless volumeClaimTemplate names one.
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    description: >-
                      The Pods' grace period. The default is a minute for agents and single, and an
                      hour for the others.
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    description: The taints that a node may have.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    description: Each member's claim. The default is 8Gi, ReadWriteOnce.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    description: Further mounts for arangod's container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    description: Further volumes for the Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              allowUnsafeUpgrade:
                description: >-
                  Restarts members even while others are down or shards are out of sync. For an
                  upgrade that needs preparing, it only confirms that you have prepared it.
                nullable: true
                type: boolean
              annotations:
                additionalProperties:
                  maxLength: 262144
                  type: string
                description: Annotations for Pods, volumes, Services and budgets. A change needs no restart.
                maxProperties: 1000
                nullable: true
                type: object
              auth:
                description: Authentication. It cannot be turned on or off later.
                properties:
                  jwtSecretName:
                    description: >-
                      A Secret with the key token, made if it is absent. The default is NAME-jwt, and
                      None turns authentication off. A new token is rotated in, on the Enterprise
                      edition and from 3.12.5 on.
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              backup:
                description: >-
                  Dumps of every database, on a schedule or on request. A cluster's dump is not a
                  snapshot of one moment.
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
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This field depends on the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: >-
                                Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                where this field is used. It makes that resource available inside a container.
                              maxLength: 262144
                              type: string
                            request:
                              description: >-
                                Request is the name chosen for a request in the referenced claim. If empty,
                                everything from the claim is made available, otherwise only the result of this
                                request.
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        maxProperties: 1000
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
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
                    x-kubernetes-preserve-unknown-fields: true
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
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              bootstrap:
                description: What is set once, when the database first runs.
                properties:
                  passwordSecretNames:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: "For root: Auto (the default) means NAME-root-password, and None leaves its password empty. That Secret has the key password, and is made if it is absent."
                    maxProperties: 1000
                    nullable: true
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              coordinators:
                description: The coordinators, which serve the clients and have no volume.
                properties:
                  affinity:
                    description: A podAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Annotations for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    description: A podAntiAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    description: >-
                      Options for arangod. Those for identity, addresses, directory, authentication,
                      TLS and upgrades are refused.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    description: The number of servers. The default is 3, and 1 for single.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    description: Environment variables for arangod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    description: Further init containers.
                    nullable: true
                    properties:
                      containers:
                        description: Init containers that run before the operator's own.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Labels for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    description: A count above this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    description: A count below this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    description: A nodeAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The labels that a node must have.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    description: Whether arangod is told its CPU limit. The default is true.
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    description: Whether arangod is told its memory limit. The default is true.
                    nullable: true
                    type: boolean
                  priorityClassName:
                    description: The Pods' PriorityClass.
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    description: Changes to the probes of arangod's container.
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        description: An older spelling of readinessProbeDisabled.
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        description: Leaves out the liveness probe.
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        description: The liveness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        description: Leaves out the readiness probe.
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        description: The readiness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        description: Leaves out the startup probe.
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        description: The startup probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    description: >-
                      runtime (the default), or rotate to restart a member whose file system waits to
                      be grown.
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    description: The requests and limits of arangod's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    description: The scheduler that places the Pods.
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    description: >-
                      Changes to the default security context, which runs as user 1000 and passes the
                      restricted level.
                    nullable: true
                    properties:
                      addCapabilities:
                        description: The capabilities to give it.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        description: Whether a process may gain rights.
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        description: Whether the container starts from no capabilities. The default is true.
                        nullable: true
                        type: boolean
                      fsGroup:
                        description: The group that owns the volumes.
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        description: Whether the container has the host's rights.
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        description: Whether the image's files are read-only.
                        nullable: true
                        type: boolean
                      runAsGroup:
                        description: The group's ID.
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        description: Whether the kubelet refuses to run it as root.
                        nullable: true
                        type: boolean
                      runAsUser:
                        description: The user's ID.
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        description: The container's seLinuxOptions.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        description: A seccompProfile.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        description: The IDs of further groups.
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The Pods' ServiceAccount.
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    description: Further containers.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    description: The volumes' StorageClass, unless volumeClaimTemplate names one.
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    description: >-
                      The Pods' grace period. The default is a minute for agents and single, and an
                      hour for the others.
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    description: The taints that a node may have.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    description: Each member's claim. The default is 8Gi, ReadWriteOnce.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    description: Further mounts for arangod's container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    description: Further volumes for the Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              database:
                description: Settings that are made in the running database.
                properties:
                  maintenance:
                    description: Keeps the cluster's supervision from failing over and from moving shards.
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dbservers:
                description: The dbservers, which hold the shards.
                properties:
                  affinity:
                    description: A podAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Annotations for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    description: A podAntiAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    description: >-
                      Options for arangod. Those for identity, addresses, directory, authentication,
                      TLS and upgrades are refused.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    description: The number of servers. The default is 3, and 1 for single.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    description: Environment variables for arangod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    description: Further init containers.
                    nullable: true
                    properties:
                      containers:
                        description: Init containers that run before the operator's own.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Labels for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    description: A count above this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    description: A count below this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    description: A nodeAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The labels that a node must have.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    description: Whether arangod is told its CPU limit. The default is true.
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    description: Whether arangod is told its memory limit. The default is true.
                    nullable: true
                    type: boolean
                  priorityClassName:
                    description: The Pods' PriorityClass.
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    description: Changes to the probes of arangod's container.
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        description: An older spelling of readinessProbeDisabled.
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        description: Leaves out the liveness probe.
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        description: The liveness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        description: Leaves out the readiness probe.
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        description: The readiness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        description: Leaves out the startup probe.
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        description: The startup probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    description: >-
                      runtime (the default), or rotate to restart a member whose file system waits to
                      be grown.
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    description: The requests and limits of arangod's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    description: The scheduler that places the Pods.
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    description: >-
                      Changes to the default security context, which runs as user 1000 and passes the
                      restricted level.
                    nullable: true
                    properties:
                      addCapabilities:
                        description: The capabilities to give it.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        description: Whether a process may gain rights.
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        description: Whether the container starts from no capabilities. The default is true.
                        nullable: true
                        type: boolean
                      fsGroup:
                        description: The group that owns the volumes.
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        description: Whether the container has the host's rights.
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        description: Whether the image's files are read-only.
                        nullable: true
                        type: boolean
                      runAsGroup:
                        description: The group's ID.
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        description: Whether the kubelet refuses to run it as root.
                        nullable: true
                        type: boolean
                      runAsUser:
                        description: The user's ID.
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        description: The container's seLinuxOptions.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        description: A seccompProfile.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        description: The IDs of further groups.
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The Pods' ServiceAccount.
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    description: Further containers.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    description: The volumes' StorageClass, unless volumeClaimTemplate names one.
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    description: >-
                      The Pods' grace period. The default is a minute for agents and single, and an
                      hour for the others.
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    description: The taints that a node may have.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    description: Each member's claim. The default is 8Gi, ReadWriteOnce.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    description: Further mounts for arangod's container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    description: Further volumes for the Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              disableIPv6:
                description: Listens on IPv4 only.
                nullable: true
                type: boolean
              environment:
                description: "Development (the default), or Production: one server of a role on each host, and disruption budgets."
                maxLength: 262144
                nullable: true
                type: string
              externalAccess:
                description: The Service NAME-ea, for clients outside Kubernetes.
                properties:
                  advertisedEndpoint:
                    description: The address that coordinators give to drivers.
                    maxLength: 262144
                    nullable: true
                    type: string
                  loadBalancerIP:
                    description: The address to ask of the load balancer.
                    maxLength: 262144
                    nullable: true
                    type: string
                  loadBalancerSourceRanges:
                    description: The networks that the load balancer lets in.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  nodePort:
                    description: The port on the nodes. By default Kubernetes picks one.
                    format: int32
                    nullable: true
                    type: integer
                  type:
                    description: "None, LoadBalancer, NodePort, or Auto: a LoadBalancer that becomes a NodePort after a minute without an address. The default is None, or Auto if another of these fields is set."
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              id:
                description: >-
                  The Pod that tries an image. By default it is placed like the members that hold
                  the data.
                nullable: true
                properties:
                  affinity:
                    description: A podAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  antiAffinity:
                    description: A podAntiAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeAffinity:
                    description: A nodeAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The labels that a node must have.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  priorityClassName:
                    description: The Pods' PriorityClass.
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    description: The requests and limits of arangod's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  securityContext:
                    description: >-
                      Changes to the default security context, which runs as user 1000 and passes the
                      restricted level.
                    nullable: true
                    properties:
                      addCapabilities:
                        description: The capabilities to give it.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        description: Whether a process may gain rights.
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        description: Whether the container starts from no capabilities. The default is true.
                        nullable: true
                        type: boolean
                      fsGroup:
                        description: The group that owns the volumes.
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        description: Whether the container has the host's rights.
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        description: Whether the image's files are read-only.
                        nullable: true
                        type: boolean
                      runAsGroup:
                        description: The group's ID.
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        description: Whether the kubelet refuses to run it as root.
                        nullable: true
                        type: boolean
                      runAsUser:
                        description: The user's ID.
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        description: The container's seLinuxOptions.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        description: A seccompProfile.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        description: The IDs of further groups.
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The Pods' ServiceAccount.
                    maxLength: 262144
                    nullable: true
                    type: string
                  tolerations:
                    description: The taints that a node may have.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              image:
                description: >-
                  ArangoDB 3.10 to 3.12. Without one, a new database gets arangodb:3.12 and keeps
                  it. Production needs one.
                maxLength: 262144
                nullable: true
                type: string
              imageDiscoveryMode:
                description: >-
                  kubelet (the default) runs the digest that the image had when it was tried, and
                  direct runs its name.
                maxLength: 262144
                nullable: true
                type: string
              imagePullPolicy:
                description: The pull policy of ArangoDB's image. The default is IfNotPresent.
                maxLength: 262144
                nullable: true
                type: string
              imagePullSecrets:
                description: The names of the Secrets with which the image is pulled.
                items:
                  maxLength: 262144
                  type: string
                maxItems: 1000
                nullable: true
                type: array
              labels:
                additionalProperties:
                  maxLength: 262144
                  type: string
                description: Labels for Pods, volumes, Services and budgets. A change needs no restart.
                maxProperties: 1000
                nullable: true
                type: object
              license:
                description: The licence of an Enterprise image.
                properties:
                  secretName:
                    description: A Secret with the key token-v2, license-v2 or token.
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              metrics:
                description: A sidecar that serves each member's metrics without a login.
                properties:
                  authentication:
                    description: How the sidecar logs in to its member.
                    properties:
                      jwtTokenSecretName:
                        description: >-
                          A Secret with the sidecar's token, made if it is absent. The default is
                          NAME-exporter-jwt-token.
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    description: Whether each member gets the sidecar. The default is false.
                    nullable: true
                    type: boolean
                  port:
                    description: The sidecar's port. The default is 9101.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  resources:
                    description: The sidecar's requests and limits.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceMonitor:
                    description: >-
                      A ServiceMonitor for the sidecars. It is made as soon as the Prometheus
                      Operator's CRD exists.
                    properties:
                      enabled:
                        description: Whether a ServiceMonitor is made. The default is true.
                        nullable: true
                        type: boolean
                      labels:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        description: The labels by which Prometheus selects it.
                        maxProperties: 1000
                        nullable: true
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  tls:
                    description: >-
                      Whether the sidecar serves TLS with the member's certificate, if there is one.
                      The default is true.
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mode:
                description: Cluster (the default) or Single. It cannot change.
                maxLength: 32
                nullable: true
                type: string
              persistentVolumeClaimRetentionPolicy:
                description: What happens to the volumes, and to the keys that the operator made.
                properties:
                  whenDeleted:
                    description: What happens to the volumes when the resource is deleted. The default is Retain.
                    enum:
                    - Delete
                    - Retain
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restore:
                description: >-
                  The dump that a new deployment starts from. It has no effect on one that has
                  held data.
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
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: set credentialsSecretName or serviceAccountName
                      rule: has(self.credentialsSecretName) || has(self.serviceAccountName)
                required:
                - file
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              rocksdb:
                description: Settings of the storage engine.
                properties:
                  encryption:
                    description: Encryption at rest. It cannot be turned on or off later.
                    properties:
                      keySecretName:
                        description: A Secret of yours whose key, named key, has 32 bytes.
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              single:
                description: The server of mode Single.
                properties:
                  affinity:
                    description: A podAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Annotations for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    description: A podAntiAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    description: >-
                      Options for arangod. Those for identity, addresses, directory, authentication,
                      TLS and upgrades are refused.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    description: The number of servers. The default is 3, and 1 for single.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    description: Environment variables for arangod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    description: Further init containers.
                    nullable: true
                    properties:
                      containers:
                        description: Init containers that run before the operator's own.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Labels for this group's Pods and volumes. A change needs no restart.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    description: A count above this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    description: A count below this is refused.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    description: A nodeAffinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The labels that a node must have.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    description: Whether arangod is told its CPU limit. The default is true.
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    description: Whether arangod is told its memory limit. The default is true.
                    nullable: true
                    type: boolean
                  priorityClassName:
                    description: The Pods' PriorityClass.
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    description: Changes to the probes of arangod's container.
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        description: An older spelling of readinessProbeDisabled.
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        description: Leaves out the liveness probe.
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        description: The liveness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        description: Leaves out the readiness probe.
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        description: The readiness probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        description: Leaves out the startup probe.
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        description: The startup probe's timing.
                        nullable: true
                        properties:
                          failureThreshold:
                            description: The failures in a row that count as failed.
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            description: The wait before the first try.
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            description: The time between tries.
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            description: The successes in a row that count as healthy.
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            description: How long a try may take.
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    description: >-
                      runtime (the default), or rotate to restart a member whose file system waits to
                      be grown.
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    description: The requests and limits of arangod's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    description: The scheduler that places the Pods.
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    description: >-
                      Changes to the default security context, which runs as user 1000 and passes the
                      restricted level.
                    nullable: true
                    properties:
                      addCapabilities:
                        description: The capabilities to give it.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        description: Whether a process may gain rights.
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        description: Whether the container starts from no capabilities. The default is true.
                        nullable: true
                        type: boolean
                      fsGroup:
                        description: The group that owns the volumes.
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        description: Whether the container has the host's rights.
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        description: Whether the image's files are read-only.
                        nullable: true
                        type: boolean
                      runAsGroup:
                        description: The group's ID.
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        description: Whether the kubelet refuses to run it as root.
                        nullable: true
                        type: boolean
                      runAsUser:
                        description: The user's ID.
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        description: The container's seLinuxOptions.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        description: A seccompProfile.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        description: The IDs of further groups.
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    description: The Pods' ServiceAccount.
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    description: Further containers.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    description: The volumes' StorageClass, unless volumeClaimTemplate names one.
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    description: >-
                      The Pods' grace period. The default is a minute for agents and single, and an
                      hour for the others.
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    description: The taints that a node may have.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    description: Each member's claim. The default is 8Gi, ReadWriteOnce.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    description: Further mounts for arangod's container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    description: Further volumes for the Pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              storageEngine:
                description: The storage engine. Only RocksDB is supported.
                maxLength: 32
                nullable: true
                type: string
              timeouts:
                description: How long the operator's actions may take.
                properties:
                  actions:
                    description: By the type of action, how long it may take before it is reported as stalled.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tls:
                description: TLS. It cannot be turned on or off later.
                properties:
                  altNames:
                    description: Further DNS names and IP addresses for the servers' certificates.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  caSecretName:
                    description: >-
                      A Secret with ca.crt and ca.key, made if it is absent. The default is NAME-ca,
                      and None turns TLS off.
                    maxLength: 262144
                    nullable: true
                    type: string
                  ttl:
                    description: How long those certificates last. The default is 2610h.
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: spec.mode cannot change
              rule: "(has(self.mode) ? self.mode : 'Cluster') == (has(oldSelf.mode) ? oldSelf.mode : 'Cluster')"
            - message: spec.storageEngine cannot change
              rule: "(has(self.storageEngine) ? self.storageEngine : 'RocksDB') == (has(oldSelf.storageEngine) ? oldSelf.storageEngine : 'RocksDB')"
            - message: spec.agents.count cannot change
              rule: "(self.?mode.orValue('') == 'Single' ? 3 : self.?agents.?count.orValue(3)) == (oldSelf.?mode.orValue('') == 'Single' ? 3 : oldSelf.?agents.?count.orValue(3))"
            - message: spec.auth cannot be turned on or off
              rule: >-
                (self.?auth.?jwtSecretName.orValue('') == 'None') ==
                (oldSelf.?auth.?jwtSecretName.orValue('') == 'None')
            - message: spec.tls cannot be turned on or off
              rule: >-
                (self.?tls.?caSecretName.orValue('') == 'None') ==
                (oldSelf.?tls.?caSecretName.orValue('') == 'None')
            - message: spec.rocksdb.encryption cannot be turned on or off
              rule: >-
                (self.?rocksdb.?encryption.?keySecretName.orValue('') == '') ==
                (oldSelf.?rocksdb.?encryption.?keySecretName.orValue('') == '')
            - message: spec.ClusterDomain cannot change
              rule: "(has(self.ClusterDomain) ? self.ClusterDomain : '') == (has(oldSelf.ClusterDomain) ? oldSelf.ClusterDomain : '')"
          status:
            default:
              observedGeneration: -1
            description: What the operator has seen and is doing.
            nullable: true
            properties:
              accepted-spec:
                description: >-
                  The last spec that could be run. The database stays on it while a later one is
                  refused.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              acceptedSpecVersion:
                description: The checksum of accepted-spec.
                nullable: true
                type: string
              appliedVersion:
                description: The checksum of the last spec that was reached in full.
                nullable: true
                type: string
              arangodb-images:
                description: The images that are in use or asked for.
                items:
                  properties:
                    arangodb-version:
                      default: ""
                      description: The version of arangod in the image.
                      type: string
                    enterprise:
                      default: false
                      description: Whether the image holds the Enterprise edition.
                      type: boolean
                    image:
                      description: The image's name, as the spec gave it.
                      type: string
                    image-id:
                      description: The digest that the image had when the operator tested it.
                      nullable: true
                      type: string
                  required:
                  - image
                  type: object
                type: array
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
              clusterID:
                description: The ID that the database gave itself. Absent until it has formed.
                nullable: true
                type: string
              conditions:
                description: Ready, UpToDate, SpecAccepted and others.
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
                  - type
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              current-image:
                description: The image that members are brought to.
                nullable: true
                properties:
                  arangodb-version:
                    default: ""
                    description: The version of arangod in the image.
                    type: string
                  enterprise:
                    default: false
                    description: Whether the image holds the Enterprise edition.
                    type: boolean
                  image:
                    description: The image's name, as the spec gave it.
                    type: string
                  image-id:
                    description: The digest that the image had when the operator tested it.
                    nullable: true
                    type: string
                required:
                - image
                type: object
              epoch:
                description: >-
                  The number of forced recoveries and restores in place. A volume from before the
                  last one is never used again.
                format: int32
                nullable: true
                type: integer
              exporterServiceName:
                description: The Service for metrics.
                nullable: true
                type: string
              founding:
                additionalProperties:
                  type: string
                description: >-
                  The settings that were chosen when the database was created, and that every
                  later member gets too.
                type: object
              import:
                description: How far the move from an etcd's spec.importFrom has come.
                nullable: true
                properties:
                  phase:
                    description: Checking, Syncing, Following, CuttingOver, Finishing and Done, in that order.
                    enum:
                    - Checking
                    - Syncing
                    - Following
                    - CuttingOver
                    - Finishing
                    - Done
                    type: string
                  port:
                    description: The port on which the source's pods serve clients.
                    format: int32
                    nullable: true
                    type: integer
                  selectors:
                    description: The selectors of the source's Services.
                    items:
                      additionalProperties:
                        type: string
                      type: object
                    type: array
                  source:
                    description: The lowest version among the source's members.
                    nullable: true
                    type: string
                  updated:
                    description: When the phase last changed.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              lastBackup:
                description: The result of the last backup.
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
              layout:
                description: The settings that the stored data depends on, and that therefore cannot change.
                nullable: true
                type: string
              mark:
                description: >-
                  How far the database's data is known to have come. Data that comes back older
                  than this is not served.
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
                  time:
                    description: When that was recorded.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              marks:
                description: >-
                  Notes of what the operator has switched on in the database, and of one-time
                  steps that it has done.
                items:
                  type: string
                type: array
              memberRecords:
                description: Every member, oldest first.
                items:
                  description: One server of a database.
                  properties:
                    ephemeral:
                      description: Whether the member has no volume, so that its data is lost with its Pod.
                      type: boolean
                    group:
                      description: The group that the member belongs to.
                      type: string
                    id:
                      description: The ID by which the database knows the member.
                      nullable: true
                      type: string
                    image:
                      description: The image of the member's Pod. A Pod that is created again gets the same one.
                      type: string
                    inheritedPod:
                      description: >-
                        The name of the member's Pod, while that is still the one which the previous
                        operator made.
                      nullable: true
                      type: string
                    mark:
                      description: How far this member's own data is known to have come.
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
                        time:
                          description: When that was recorded.
                          format: date-time
                          type: string
                      required:
                      - time
                      type: object
                    name:
                      description: The member's name. It is chosen at random, and never used again.
                      type: string
                    phase:
                      description: How far the member has come in joining, restarting or leaving.
                      enum:
                      - Pending
                      - Joining
                      - Running
                      - Restarting
                      - Recovering
                      - Stopped
                      type: string
                    priming:
                      description: |-
                        Whether the member is being restarted on its old image before an upgrade. etcd 3.5 then takes a Raft snapshot, so
                        that 3.6 does not replay old log entries that crash it.
                      type: boolean
                    retiring:
                      description: >-
                        Whether the database was asked to remove the member. It then leaves, whatever
                        the spec says later.
                      type: boolean
                    seed:
                      description: >-
                        Whether the member creates the database from a backup, and has yet to be seen
                        running.
                      type: boolean
                    terminations:
                      description: The last times at which the member's server ended while the others had a quorum.
                      items:
                        description: >-
                          Time is a wrapper around time.Time which supports correct marshaling to YAML
                          and JSON.  Wrappers are provided for many of the factory methods that the time
                          package offers.
                        format: date-time
                        type: string
                      type: array
                    trust:
                      description: The checksum of the CA certificates and keys that the member's Pod started with.
                      nullable: true
                      type: string
                    unreadySince:
                      description: Since when the member has been down while the others had a quorum.
                      format: date-time
                      nullable: true
                      type: string
                    upgradeTo:
                      description: The version that the member is being upgraded to, until it reports that version.
                      nullable: true
                      type: string
                    version:
                      description: The version that the member last reported, or is expected to report.
                      type: string
                    volumeUID:
                      description: "The UID of the object that holds the member's data: its claim, or its Pod if it has no claim."
                      nullable: true
                      type: string
                  required:
                  - group
                  - image
                  - name
                  - phase
                  - version
                  type: object
                type: array
              members:
                additionalProperties:
                  items:
                    properties:
                      arango-version:
                        description: The version of ArangoDB that the member runs.
                        type: string
                      cleanout-job-id:
                        description: The ID of the agency's job that moves the member's shards to other servers.
                        nullable: true
                        type: string
                      conditions:
                        description: The condition Ready, and also Terminating and CleanedOut while they are true.
                        items:
                          properties:
                            message:
                              description: Why the condition is false.
                              nullable: true
                              type: string
                            status:
                              description: True or False.
                              type: string
                            type:
                              description: What the condition is about.
                              type: string
                          required:
                          - type
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      created-at:
                        description: When the member was added.
                        format: date-time
                        nullable: true
                        type: string
                      id:
                        description: The server's ID in the cluster.
                        type: string
                      image:
                        description: The member's image.
                        nullable: true
                        properties:
                          arangodb-version:
                            description: The version of arangod in the image.
                            type: string
                          enterprise:
                            description: Whether the image holds the Enterprise edition.
                            type: boolean
                          image:
                            description: The image's name, as the spec gave it.
                            type: string
                          image-id:
                            description: The digest that the image had when the operator tested it.
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      image-id:
                        description: The digest of the member's image.
                        type: string
                      initialized:
                        description: Whether the member has finished joining the database.
                        type: boolean
                      persistentVolumeClaimName:
                        description: The name of the member's PersistentVolumeClaim.
                        nullable: true
                        type: string
                      phase:
                        description: Pending, Created, CleanOut, Resign, Rotating, Upgrading or ShuttingDown.
                        type: string
                      podName:
                        description: The name of the member's Pod.
                        nullable: true
                        type: string
                      podSpecVersion:
                        description: The checksum of the settings that the member's Pod was made from.
                        nullable: true
                        type: string
                      podUID:
                        description: The UID of the member's present Pod.
                        nullable: true
                        type: string
                      recent-terminations:
                        description: The last times at which the member's server crashed.
                        items:
                          description: >-
                            Time is a wrapper around time.Time which supports correct marshaling to YAML
                            and JSON.  Wrappers are provided for many of the factory methods that the time
                            package offers.
                          format: date-time
                          type: string
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                description: The members, by group.
                type: object
              noQuorumSince:
                description: Since when the operator has seen no quorum.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                description: Running, once the deployment has members.
                nullable: true
                type: string
              plan:
                description: The actions still to do. Only the first is under way.
                items:
                  description: One step of a plan.
                  properties:
                    creationTime:
                      description: When the plan was made.
                      format: date-time
                      type: string
                    group:
                      description: That member's group.
                      type: string
                    id:
                      description: A random ID that tells this action from others.
                      type: string
                    intent:
                      description: "What the plan is for: Add, Remove, Restart, Recreate, Recover or Defragment."
                      type: string
                    memberID:
                      description: The name of the member that the action is done to.
                      type: string
                    reason:
                      description: Why the plan was made.
                      type: string
                    startTime:
                      description: When this action became the first in the plan.
                      format: date-time
                      nullable: true
                      type: string
                    type:
                      description: What the action does, such as RestartMember.
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              reason:
                description: Why the operator is stalled.
                nullable: true
                type: string
              recoveryToken:
                description: >-
                  The token that an order to recover must name. It is valid for one order during
                  one outage.
                nullable: true
                type: string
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
                  replaced:
                    description: The members that the restore has replaced, until their volumes are deleted.
                    items:
                      type: string
                    type: array
                  revision:
                    description: The revision at which writes were stopped.
                    format: int64
                    nullable: true
                    type: integer
                  safetyBackup:
                    description: The backup of the data that the restore replaces. Retention never removes it.
                    nullable: true
                    type: string
                  since:
                    description: When that stage began.
                    format: date-time
                    type: string
                  stage:
                    description: >-
                      Checking, then Saving and Loading while writes are stopped, then Copying, and
                      in the end Done or Failed.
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
                - since
                - stage
                - token
                type: object
              secret-hashes:
                description: >-
                  HMACs of the secrets in use. Their key is kept in a Secret, so they cannot be
                  used to guess a secret.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceName:
                description: The Service for clients.
                nullable: true
                type: string
              token:
                description: >-
                  The token that an order to restore an etcd cluster in place must name. It is
                  valid for one order.
                nullable: true
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: ArangoDeployment
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name must start with a letter, hold no dot and have at most 54
            characters
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,53}$')
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.current-image.arangodb-version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='UpToDate')].reason
      name: State
      type: string
    - jsonPath: .status.plan[0].type
      name: Action
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              ClusterDomain:
                maxLength: 128
                nullable: true
                pattern: ^[-.a-z0-9]*$
                type: string
              agents:
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    nullable: true
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    nullable: true
                    type: boolean
                  priorityClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    nullable: true
                    properties:
                      addCapabilities:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        nullable: true
                        type: boolean
                      fsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        nullable: true
                        type: boolean
                      runAsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        nullable: true
                        type: boolean
                      runAsUser:
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              allowUnsafeUpgrade:
                nullable: true
                type: boolean
              annotations:
                additionalProperties:
                  maxLength: 262144
                  type: string
                maxProperties: 1000
                nullable: true
                type: object
              auth:
                properties:
                  jwtSecretName:
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              backup:
                nullable: true
                properties:
                  claimName:
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  daily:
                    format: int32
                    maximum: 10000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  daysAfterDrop:
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  keep:
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  resources:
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
                    x-kubernetes-preserve-unknown-fields: true
                  s3:
                    nullable: true
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      caSecretName:
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      credentialsSecretName:
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      endpoint:
                        maxLength: 1024
                        nullable: true
                        pattern: ^(https?://[^@\s]+)?$
                        type: string
                      prefix:
                        maxLength: 512
                        nullable: true
                        type: string
                      region:
                        maxLength: 64
                        nullable: true
                        pattern: ^[A-Za-z0-9_-]*$
                        type: string
                      serviceAccountName:
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: set credentialsSecretName or serviceAccountName
                      rule: has(self.credentialsSecretName) || has(self.serviceAccountName)
                  schedule:
                    maxLength: 128
                    minLength: 1
                    nullable: true
                    type: string
                  weekly:
                    format: int32
                    maximum: 10000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              bootstrap:
                properties:
                  passwordSecretNames:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              coordinators:
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    nullable: true
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    nullable: true
                    type: boolean
                  priorityClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    nullable: true
                    properties:
                      addCapabilities:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        nullable: true
                        type: boolean
                      fsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        nullable: true
                        type: boolean
                      runAsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        nullable: true
                        type: boolean
                      runAsUser:
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              database:
                properties:
                  maintenance:
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dbservers:
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    nullable: true
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    nullable: true
                    type: boolean
                  priorityClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    nullable: true
                    properties:
                      addCapabilities:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        nullable: true
                        type: boolean
                      fsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        nullable: true
                        type: boolean
                      runAsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        nullable: true
                        type: boolean
                      runAsUser:
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              disableIPv6:
                nullable: true
                type: boolean
              environment:
                maxLength: 262144
                nullable: true
                type: string
              externalAccess:
                properties:
                  advertisedEndpoint:
                    maxLength: 262144
                    nullable: true
                    type: string
                  loadBalancerIP:
                    maxLength: 262144
                    nullable: true
                    type: string
                  loadBalancerSourceRanges:
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  nodePort:
                    format: int32
                    nullable: true
                    type: integer
                  type:
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              id:
                nullable: true
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  antiAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  priorityClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  securityContext:
                    nullable: true
                    properties:
                      addCapabilities:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        nullable: true
                        type: boolean
                      fsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        nullable: true
                        type: boolean
                      runAsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        nullable: true
                        type: boolean
                      runAsUser:
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              image:
                maxLength: 262144
                nullable: true
                type: string
              imageDiscoveryMode:
                maxLength: 262144
                nullable: true
                type: string
              imagePullPolicy:
                maxLength: 262144
                nullable: true
                type: string
              imagePullSecrets:
                items:
                  maxLength: 262144
                  type: string
                maxItems: 1000
                nullable: true
                type: array
              labels:
                additionalProperties:
                  maxLength: 262144
                  type: string
                maxProperties: 1000
                nullable: true
                type: object
              license:
                properties:
                  secretName:
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              metrics:
                properties:
                  authentication:
                    properties:
                      jwtTokenSecretName:
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enabled:
                    nullable: true
                    type: boolean
                  port:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceMonitor:
                    properties:
                      enabled:
                        nullable: true
                        type: boolean
                      labels:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        maxProperties: 1000
                        nullable: true
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  tls:
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mode:
                maxLength: 32
                nullable: true
                type: string
              persistentVolumeClaimRetentionPolicy:
                properties:
                  whenDeleted:
                    enum:
                    - Delete
                    - Retain
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              restore:
                nullable: true
                properties:
                  claimName:
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  file:
                    maxLength: 255
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                  s3:
                    nullable: true
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                      caSecretName:
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      credentialsSecretName:
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      endpoint:
                        maxLength: 1024
                        nullable: true
                        pattern: ^(https?://[^@\s]+)?$
                        type: string
                      prefix:
                        maxLength: 512
                        nullable: true
                        type: string
                      region:
                        maxLength: 64
                        nullable: true
                        pattern: ^[A-Za-z0-9_-]*$
                        type: string
                      serviceAccountName:
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: set credentialsSecretName or serviceAccountName
                      rule: has(self.credentialsSecretName) || has(self.serviceAccountName)
                required:
                - file
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: set either claimName or s3
                  rule: has(self.claimName) != has(self.s3)
              rocksdb:
                properties:
                  encryption:
                    properties:
                      keySecretName:
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              single:
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  antiAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  args:
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  count:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  envs:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  initContainers:
                    nullable: true
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 128
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  maxCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  minCount:
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  nodeAffinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    maxProperties: 1000
                    nullable: true
                    type: object
                  overrideDetectedNumberOfCores:
                    nullable: true
                    type: boolean
                  overrideDetectedTotalMemory:
                    nullable: true
                    type: boolean
                  priorityClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  probes:
                    nullable: true
                    properties:
                      ReadinessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeDisabled:
                        nullable: true
                        type: boolean
                      livenessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      readinessProbeDisabled:
                        nullable: true
                        type: boolean
                      readinessProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      startupProbeDisabled:
                        nullable: true
                        type: boolean
                      startupProbeSpec:
                        nullable: true
                        properties:
                          failureThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          initialDelaySeconds:
                            format: int32
                            nullable: true
                            type: integer
                          periodSeconds:
                            format: int32
                            nullable: true
                            type: integer
                          successThreshold:
                            format: int32
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pvcResizeMode:
                    maxLength: 262144
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schedulerName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  securityContext:
                    nullable: true
                    properties:
                      addCapabilities:
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        nullable: true
                        type: array
                      allowPrivilegeEscalation:
                        nullable: true
                        type: boolean
                      dropAllCapabilities:
                        nullable: true
                        type: boolean
                      fsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      privileged:
                        nullable: true
                        type: boolean
                      readOnlyRootFilesystem:
                        nullable: true
                        type: boolean
                      runAsGroup:
                        format: int64
                        nullable: true
                        type: integer
                      runAsNonRoot:
                        nullable: true
                        type: boolean
                      runAsUser:
                        format: int64
                        nullable: true
                        type: integer
                      seLinuxOptions:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      seccompProfile:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      supplementalGroups:
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  serviceAccountName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                  storageClassName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  terminationGracePeriodSeconds:
                    format: int64
                    nullable: true
                    type: integer
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumeClaimTemplate:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    nullable: true
                    type: array
                  volumes:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 128
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              storageEngine:
                maxLength: 32
                nullable: true
                type: string
              timeouts:
                properties:
                  actions:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tls:
                properties:
                  altNames:
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  caSecretName:
                    maxLength: 262144
                    nullable: true
                    type: string
                  ttl:
                    maxLength: 262144
                    nullable: true
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: spec.mode cannot change
              rule: "(has(self.mode) ? self.mode : 'Cluster') == (has(oldSelf.mode) ? oldSelf.mode : 'Cluster')"
            - message: spec.storageEngine cannot change
              rule: "(has(self.storageEngine) ? self.storageEngine : 'RocksDB') == (has(oldSelf.storageEngine) ? oldSelf.storageEngine : 'RocksDB')"
            - message: spec.agents.count cannot change
              rule: "(self.?mode.orValue('') == 'Single' ? 3 : self.?agents.?count.orValue(3)) == (oldSelf.?mode.orValue('') == 'Single' ? 3 : oldSelf.?agents.?count.orValue(3))"
            - message: spec.auth cannot be turned on or off
              rule: >-
                (self.?auth.?jwtSecretName.orValue('') == 'None') ==
                (oldSelf.?auth.?jwtSecretName.orValue('') == 'None')
            - message: spec.tls cannot be turned on or off
              rule: >-
                (self.?tls.?caSecretName.orValue('') == 'None') ==
                (oldSelf.?tls.?caSecretName.orValue('') == 'None')
            - message: spec.rocksdb.encryption cannot be turned on or off
              rule: >-
                (self.?rocksdb.?encryption.?keySecretName.orValue('') == '') ==
                (oldSelf.?rocksdb.?encryption.?keySecretName.orValue('') == '')
            - message: spec.ClusterDomain cannot change
              rule: "(has(self.ClusterDomain) ? self.ClusterDomain : '') == (has(oldSelf.ClusterDomain) ? oldSelf.ClusterDomain : '')"
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              accepted-spec:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              acceptedSpecVersion:
                nullable: true
                type: string
              appliedVersion:
                nullable: true
                type: string
              arangodb-images:
                items:
                  properties:
                    arangodb-version:
                      default: ""
                      type: string
                    enterprise:
                      default: false
                      type: boolean
                    image:
                      type: string
                    image-id:
                      nullable: true
                      type: string
                  required:
                  - image
                  type: object
                type: array
              chosenBackup:
                nullable: true
                properties:
                  file:
                    type: string
                  target:
                    type: string
                required:
                - file
                - target
                type: object
              clusterID:
                nullable: true
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              current-image:
                nullable: true
                properties:
                  arangodb-version:
                    default: ""
                    type: string
                  enterprise:
                    default: false
                    type: boolean
                  image:
                    type: string
                  image-id:
                    nullable: true
                    type: string
                required:
                - image
                type: object
              epoch:
                format: int32
                nullable: true
                type: integer
              exporterServiceName:
                nullable: true
                type: string
              founding:
                additionalProperties:
                  type: string
                type: object
              import:
                nullable: true
                properties:
                  phase:
                    enum:
                    - Checking
                    - Syncing
                    - Following
                    - CuttingOver
                    - Finishing
                    - Done
                    type: string
                  port:
                    format: int32
                    nullable: true
                    type: integer
                  selectors:
                    items:
                      additionalProperties:
                        type: string
                      type: object
                    type: array
                  source:
                    nullable: true
                    type: string
                  updated:
                    format: date-time
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              lastBackup:
                nullable: true
                properties:
                  failure:
                    nullable: true
                    type: string
                  file:
                    nullable: true
                    type: string
                  request:
                    nullable: true
                    type: string
                  time:
                    format: date-time
                    nullable: true
                    type: string
                type: object
              layout:
                nullable: true
                type: string
              mark:
                nullable: true
                properties:
                  hold:
                    nullable: true
                    properties:
                      found:
                        properties:
                          index:
                            format: int64
                            nullable: true
                            type: integer
                          keys:
                            format: int64
                            nullable: true
                            type: integer
                        type: object
                      token:
                        type: string
                    required:
                    - found
                    - token
                    type: object
                  index:
                    format: int64
                    nullable: true
                    type: integer
                  keys:
                    format: int64
                    nullable: true
                    type: integer
                  time:
                    format: date-time
                    type: string
                required:
                - time
                type: object
              marks:
                items:
                  type: string
                type: array
              memberRecords:
                items:
                  properties:
                    ephemeral:
                      type: boolean
                    group:
                      type: string
                    id:
                      nullable: true
                      type: string
                    image:
                      type: string
                    inheritedPod:
                      nullable: true
                      type: string
                    mark:
                      nullable: true
                      properties:
                        hold:
                          nullable: true
                          properties:
                            found:
                              properties:
                                index:
                                  format: int64
                                  nullable: true
                                  type: integer
                                keys:
                                  format: int64
                                  nullable: true
                                  type: integer
                              type: object
                            token:
                              type: string
                          required:
                          - found
                          - token
                          type: object
                        index:
                          format: int64
                          nullable: true
                          type: integer
                        keys:
                          format: int64
                          nullable: true
                          type: integer
                        time:
                          format: date-time
                          type: string
                      required:
                      - time
                      type: object
                    name:
                      type: string
                    phase:
                      enum:
                      - Pending
                      - Joining
                      - Running
                      - Restarting
                      - Recovering
                      - Stopped
                      type: string
                    priming:
                      type: boolean
                    retiring:
                      type: boolean
                    seed:
                      type: boolean
                    terminations:
                      items:
                        format: date-time
                        type: string
                      type: array
                    trust:
                      nullable: true
                      type: string
                    unreadySince:
                      format: date-time
                      nullable: true
                      type: string
                    upgradeTo:
                      nullable: true
                      type: string
                    version:
                      type: string
                    volumeUID:
                      nullable: true
                      type: string
                  required:
                  - group
                  - image
                  - name
                  - phase
                  - version
                  type: object
                type: array
              members:
                additionalProperties:
                  items:
                    properties:
                      arango-version:
                        type: string
                      cleanout-job-id:
                        nullable: true
                        type: string
                      conditions:
                        items:
                          properties:
                            message:
                              nullable: true
                              type: string
                            status:
                              type: string
                            type:
                              type: string
                          required:
                          - type
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      created-at:
                        format: date-time
                        nullable: true
                        type: string
                      id:
                        type: string
                      image:
                        nullable: true
                        properties:
                          arangodb-version:
                            type: string
                          enterprise:
                            type: boolean
                          image:
                            type: string
                          image-id:
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      image-id:
                        type: string
                      initialized:
                        type: boolean
                      persistentVolumeClaimName:
                        nullable: true
                        type: string
                      phase:
                        type: string
                      podName:
                        nullable: true
                        type: string
                      podSpecVersion:
                        nullable: true
                        type: string
                      podUID:
                        nullable: true
                        type: string
                      recent-terminations:
                        items:
                          format: date-time
                          type: string
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                type: object
              noQuorumSince:
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                default: -1
                format: int64
                type: integer
              phase:
                nullable: true
                type: string
              plan:
                items:
                  properties:
                    creationTime:
                      format: date-time
                      type: string
                    group:
                      type: string
                    id:
                      type: string
                    intent:
                      type: string
                    memberID:
                      type: string
                    reason:
                      type: string
                    startTime:
                      format: date-time
                      nullable: true
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              reason:
                nullable: true
                type: string
              recoveryToken:
                nullable: true
                type: string
              restore:
                nullable: true
                properties:
                  failure:
                    nullable: true
                    type: string
                  file:
                    type: string
                  replaced:
                    items:
                      type: string
                    type: array
                  revision:
                    format: int64
                    nullable: true
                    type: integer
                  safetyBackup:
                    nullable: true
                    type: string
                  since:
                    format: date-time
                    type: string
                  stage:
                    enum:
                    - Checking
                    - Saving
                    - Loading
                    - Copying
                    - Done
                    - Failed
                    type: string
                  token:
                    type: string
                required:
                - file
                - since
                - stage
                - token
                type: object
              secret-hashes:
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              serviceName:
                nullable: true
                type: string
              token:
                nullable: true
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: ArangoDeployment
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name must start with a letter, hold no dot and have at most 54
            characters
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,53}$')
    served: true
    storage: false
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  names:
    kind: EtcdCluster
    plural: etcdclusters
    shortNames:
    - etcd
    singular: etcdcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.size
      name: Size
      type: integer
    - jsonPath: .status.currentVersion
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='UpToDate')].reason
      name: State
      type: string
    - jsonPath: .status.plan[0].type
      name: Action
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: An etcd cluster, managed member by member
        properties:
          spec:
            description: An etcd cluster.
            properties:
              TLS:
                description: Certificates. TLS cannot be turned on or off later.
                nullable: true
                properties:
                  generated:
                    description: >-
                      Certificates that the operator makes and renews, in the Secrets NAME-peer-tls,
                      NAME-server-tls and NAME-client-tls.
                    nullable: true
                    properties:
                      approvedCA:
                        description: >-
                          If this is set, the next CA signs only once this is its common name, or the old
                          CA has expired. Use it for clients that must restart to trust a CA.
                        maxLength: 128
                        nullable: true
                        type: string
                      caDuration:
                        description: How long a new CA lasts. Default 3650d.
                        maxLength: 262144
                        nullable: true
                        type: string
                      duration:
                        description: How long a server certificate lasts. Default 90d.
                        maxLength: 262144
                        nullable: true
                        type: string
                      extraSANs:
                        description: Further DNS names and IP addresses.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 100
                        nullable: true
                        type: array
                      renewBefore:
                        description: How long before its end it is renewed. Default a third of the duration.
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                  static:
                    description: Certificates from Secrets that you provide.
                    nullable: true
                    properties:
                      member:
                        description: The members' certificates.
                        nullable: true
                        properties:
                          peerSecret:
                            description: The Secret for traffic between members, with peer.crt, peer.key and peer-ca.crt.
                            maxLength: 262144
                            nullable: true
                            type: string
                          serverSecret:
                            description: >-
                              The Secret for serving clients, with server.crt, server.key and server-ca.crt.
                              The certificate must also allow clientAuth.
                            maxLength: 262144
                            nullable: true
                            type: string
                        type: object
                      operatorSecret:
                        description: "The operator's client certificate: etcd-client.crt, etcd-client.key and etcd-client-ca.crt."
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                type: object
              auth:
                description: >-
                  Logins. A new cluster lets no client in before they are on. A running one
                  restarts its members once, and then turns them on.
                nullable: true
                properties:
                  enabled:
                    description: >-
                      Set it to false to turn authentication off again. Only then can spec.auth be
                      removed.
                    nullable: true
                    type: boolean
                  roles:
                    description: >-
                      Roles besides root. One that is taken off this list is deleted, and one that
                      never was on it is left alone.
                    items:
                      properties:
                        name:
                          description: The role's name.
                          maxLength: 128
                          minLength: 1
                          type: string
                        permissions:
                          description: The keys that the role may use.
                          items:
                            properties:
                              access:
                                description: What the role may do with the keys.
                                enum:
                                - Read
                                - Write
                                - ReadWrite
                                type: string
                              key:
                                description: One key, or with rangeEnd the first of a range.
                                maxLength: 1024
                                minLength: 1
                                nullable: true
                                type: string
                              prefix:
                                description: >-
                                  All keys that start with this text. An empty one means all keys. Set either
                                  this or key.
                                maxLength: 1024
                                nullable: true
                                type: string
                              rangeEnd:
                                description: The key just after the range.
                                maxLength: 1024
                                minLength: 1
                                nullable: true
                                type: string
                            required:
                            - access
                            type: object
                          maxItems: 64
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                  rootPasswordSecretRef:
                    description: The password of the user root. A new value takes effect without a restart.
                    properties:
                      key:
                        description: The key in the Secret.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  tokenKeySecretRef:
                    description: >-
                      An RSA private key in PEM, with which the members sign tokens (RS256). The
                      default is a generated key in the Secret NAME-token-key.
                    nullable: true
                    properties:
                      key:
                        description: The key in the Secret.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  tokenTTL:
                    description: How long a token is valid. The default is 10m.
                    maxLength: 32
                    nullable: true
                    type: string
                  users:
                    description: >-
                      Users besides root. One that is taken off this list is deleted, and one that
                      never was on it is left alone.
                    items:
                      properties:
                        name:
                          description: >-
                            The user's name. A client certificate with this common name also logs in as the
                            user.
                          maxLength: 128
                          minLength: 1
                          type: string
                        passwordSecretRef:
                          description: The user's password. A new value takes effect without a restart.
                          properties:
                            key:
                              description: The key in the Secret.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: The Secret's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        roles:
                          description: "The user's roles: root, or names from spec.auth.roles."
                          items:
                            maxLength: 128
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - name
                      - passwordSecretRef
                      type: object
                    maxItems: 64
                    type: array
                required:
                - rootPasswordSecretRef
                type: object
              backup:
                description: Snapshots, on a schedule or on request.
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
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This field depends on the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: >-
                                Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                where this field is used. It makes that resource available inside a container.
                              maxLength: 262144
                              type: string
                            request:
                              description: >-
                                Request is the name chosen for a request in the referenced claim. If empty,
                                everything from the claim is made available, otherwise only the result of this
                                request.
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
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
              compaction:
                description: >-
                  Has etcd discard the old revisions of its keys. Without this it keeps them
                  until a client compacts them.
                nullable: true
                properties:
                  retention:
                    description: Keeps the revisions of this much time, such as 1h.
                    maxLength: 32
                    nullable: true
                    type: string
                  revisions:
                    description: Keeps this many revisions. etcd applies it every five minutes.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: set either retention or revisions
                  rule: has(self.retention) != has(self.revisions)
              importFrom:
                description: |-
                  A running etcd whose place a new cluster takes, while clients go on writing. It has no effect on a cluster that has
                  data of its own.
                nullable: true
                properties:
                  cutover:
                    description: |-
                      As soon as nothing is in the way, gives this cluster's members a vote and removes the source's. Setting it back
                      does not stop that.
                    nullable: true
                    type: boolean
                  endpoints:
                    description: |-
                      Client URLs with the name of a Service, such as `http://old:2379`, or of a pod behind one. Together those
                      Services must select all of the source's members.
                    items:
                      maxLength: 2048
                      minLength: 1
                      type: string
                    maxItems: 9
                    minItems: 1
                    type: array
                  tls:
                    description: >-
                      How to dial a source that serves TLS. The default is this cluster's own CA and
                      client certificate.
                    nullable: true
                    properties:
                      secretName:
                        description: |-
                          A Secret with the source's CA in ca.crt, and with tls.crt and tls.key if the source asks for a client
                          certificate.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      serverName:
                        description: >-
                          The name that the source's certificates must have. The default is the
                          endpoint's host.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
                required:
                - endpoints
                type: object
              networkPolicy:
                description: |-
                  A NetworkPolicy that admits only the named clients. Without this field, a new cluster that asks
                  for no certificates admits only its own namespace.
                nullable: true
                properties:
                  clients:
                    description: "The peers that may reach the servers, in place of the default: every pod of this namespace."
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              maxLength: 262144
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    maxLength: 262144
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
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
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              maxProperties: 1000
                              type: object
                          type: object
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    maxLength: 262144
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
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
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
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
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              maxLength: 262144
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                maxLength: 262144
                                type: string
                              maxItems: 1000
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    maxLength: 262144
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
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
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              maxProperties: 1000
                              type: object
                          type: object
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    maxLength: 262144
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    maxLength: 262144
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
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
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              maxProperties: 1000
                              type: object
                          type: object
                      type: object
                    maxItems: 1000
                    minItems: 1
                    nullable: true
                    type: array
                type: object
              paused:
                description: Stops every change, healing included. Deletion still works.
                nullable: true
                type: boolean
              persistentVolumeClaimRetentionPolicy:
                description: Whether the members' volumes are kept when the resource is deleted.
                nullable: true
                properties:
                  whenDeleted:
                    description: What happens to the volumes when the resource is deleted. The default is Retain.
                    enum:
                    - Delete
                    - Retain
                    type: string
                type: object
              pod:
                description: The members' Pods.
                nullable: true
                properties:
                  ClusterDomain:
                    description: Appended to the members' names after .svc, as in .cluster.local.
                    maxLength: 128
                    nullable: true
                    pattern: ^(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  DNSTimeoutInSecond:
                    description: "Not supported: members do not wait for DNS."
                    format: int64
                    nullable: true
                    type: integer
                  affinity:
                    description: The members' affinity, as in a Pod.
                    nullable: true
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                              expressions specified by this field, but it may choose a node that violates one or
                              more of the expressions. The node that is most preferred is the one with the
                              greatest sum of weights, i.e. for each node that meets all of the scheduling
                              requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding "weight"
                              to the sum if the node matches the corresponding matchExpressions; the node(s)
                              with the highest sum are the most preferred.
                            items:
                              description: >-
                                An empty preferred scheduling term matches all objects with implicit weight 0
                                (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                                also a no-op).
                              properties:
                                preference:
                                  description: A node selector term, associated with the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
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
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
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
                                  description: >-
                                    Weight associated with matching the corresponding nodeSelectorTerm, in the
                                    range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            maxItems: 1000
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              If the affinity requirements specified by this field are not met at scheduling
                              time, the pod will not be scheduled onto the node. If the affinity requirements
                              specified by this field cease to be met at some point during pod execution (e.g.
                              due to an update), the system may or may not try to eventually evict the pod from
                              its node.
                            properties:
                              nodeSelectorTerms:
                                description: Required. A list of node selector terms. The terms are ORed.
                                items:
                                  description: >-
                                    A null or empty node selector term matches no objects. The requirements of them
                                    are ANDed. The TopologySelectorTerm type implements a subset of the
                                    NodeSelectorTerm.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements by node's labels.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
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
                                      description: A list of node selector requirements by node's fields.
                                      items:
                                        description: >-
                                          A node selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              Represents a key's relationship to a set of values. Valid operators are In,
                                              NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              An array of string values. If the operator is In or NotIn, the values array
                                              must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                              be empty. If the operator is Gt or Lt, the values array must have a single
                                              element, which will be interpreted as an integer. This array is replaced during a
                                              strategic merge patch.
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
                        description: >-
                          Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                          node, zone, etc. as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                              expressions specified by this field, but it may choose a node that violates one or
                              more of the expressions. The node that is most preferred is the one with the
                              greatest sum of weights, i.e. for each node that meets all of the scheduling
                              requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding "weight"
                              to the sum if the node has pods which matches the corresponding podAffinityTerm;
                              the node(s) with the highest sum are the most preferred.
                            items:
                              description: >-
                                The weights of all of the matched WeightedPodAffinityTerm fields are added
                                per-node to find the most preferred node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: >-
                                        A label query over a set of resources, in this case pods. If it's null, this
                                        PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                maxLength: 262144
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                maxLength: 262144
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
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
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          maxProperties: 1000
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: >-
                                        MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                        select the group of existing pods which pods will be taken into consideration for
                                        the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                        labels will be ignored. The default value is empty. The same key is forbidden to
                                        exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                        set when labelSelector isn't set.
                                      items:
                                        maxLength: 262144
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    mismatchLabelKeys:
                                      description: >-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key notin
                                        (value)` to select the group of existing pods which pods will be taken into
                                        consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                        incoming pod labels will be ignored. The default value is empty. The same key is
                                        forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                        cannot be set when labelSelector isn't set.
                                      items:
                                        maxLength: 262144
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    namespaceSelector:
                                      description: >-
                                        A label query over the set of namespaces that the term applies to. The term is
                                        applied to the union of the namespaces selected by this field and the ones listed
                                        in the namespaces field. null selector and null or empty namespaces list means
                                        "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                maxLength: 262144
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                maxLength: 262144
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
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
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          maxProperties: 1000
                                          type: object
                                      type: object
                                    namespaces:
                                      description: >-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field and the
                                        ones selected by namespaceSelector. null or empty namespaces list and null
                                        namespaceSelector means "this pod's namespace".
                                      items:
                                        maxLength: 262144
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    topologyKey:
                                      description: >-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                        the pods matching the labelSelector in the specified namespaces, where
                                        co-located is defined as running on a node whose value of the label with key topologyKey
                                        matches that of any node on which any of the selected pods is running. Empty
                                        topologyKey is not allowed.
                                      maxLength: 262144
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: >-
                                    weight associated with matching the corresponding podAffinityTerm, in the range
                                    1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            maxItems: 1000
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              If the affinity requirements specified by this field are not met at scheduling
                              time, the pod will not be scheduled onto the node. If the affinity requirements
                              specified by this field cease to be met at some point during pod execution (e.g.
                              due to a pod label update), the system may or may not try to eventually evict the
                              pod from its node. When there are multiple elements, the lists of nodes
                              corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: >-
                                Defines a set of pods (namely those matching the labelSelector relative to the
                                given namespace(s)) that this pod should be co-located (affinity) or not
                                co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                value of the label with key <topologyKey> matches that of any node on which a pod
                                of the set of pods is running
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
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
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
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
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  maxLength: 262144
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            maxItems: 1000
                            type: array
                        type: object
                      podAntiAffinity:
                        description: >-
                          Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                          the same node, zone, etc. as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              The scheduler will prefer to schedule pods to nodes that satisfy the
                              anti-affinity expressions specified by this field, but it may choose a node that violates
                              one or more of the expressions. The node that is most preferred is the one with
                              the greatest sum of weights, i.e. for each node that meets all of the scheduling
                              requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                              etc.), compute a sum by iterating through the elements of this field and
                              subtracting "weight" from the sum if the node has pods which matches the corresponding
                              podAffinityTerm; the node(s) with the highest sum are the most preferred.
                            items:
                              description: >-
                                The weights of all of the matched WeightedPodAffinityTerm fields are added
                                per-node to find the most preferred node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: >-
                                        A label query over a set of resources, in this case pods. If it's null, this
                                        PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                maxLength: 262144
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                maxLength: 262144
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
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
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          maxProperties: 1000
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: >-
                                        MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                        select the group of existing pods which pods will be taken into consideration for
                                        the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                        labels will be ignored. The default value is empty. The same key is forbidden to
                                        exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                        set when labelSelector isn't set.
                                      items:
                                        maxLength: 262144
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    mismatchLabelKeys:
                                      description: >-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key notin
                                        (value)` to select the group of existing pods which pods will be taken into
                                        consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                        incoming pod labels will be ignored. The default value is empty. The same key is
                                        forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                        cannot be set when labelSelector isn't set.
                                      items:
                                        maxLength: 262144
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    namespaceSelector:
                                      description: >-
                                        A label query over the set of namespaces that the term applies to. The term is
                                        applied to the union of the namespaces selected by this field and the ones listed
                                        in the namespaces field. null selector and null or empty namespaces list means
                                        "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                maxLength: 262144
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                maxLength: 262144
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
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
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          maxProperties: 1000
                                          type: object
                                      type: object
                                    namespaces:
                                      description: >-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field and the
                                        ones selected by namespaceSelector. null or empty namespaces list and null
                                        namespaceSelector means "this pod's namespace".
                                      items:
                                        maxLength: 262144
                                        type: string
                                      maxItems: 1000
                                      type: array
                                    topologyKey:
                                      description: >-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                        the pods matching the labelSelector in the specified namespaces, where
                                        co-located is defined as running on a node whose value of the label with key topologyKey
                                        matches that of any node on which any of the selected pods is running. Empty
                                        topologyKey is not allowed.
                                      maxLength: 262144
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: >-
                                    weight associated with matching the corresponding podAffinityTerm, in the range
                                    1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            maxItems: 1000
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: >-
                              If the anti-affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                              requirements specified by this field cease to be met at some point during pod
                              execution (e.g. due to a pod label update), the system may or may not try to eventually
                              evict the pod from its node. When there are multiple elements, the lists of nodes
                              corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                              satisfied.
                            items:
                              description: >-
                                Defines a set of pods (namely those matching the labelSelector relative to the
                                given namespace(s)) that this pod should be co-located (affinity) or not
                                co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                value of the label with key <topologyKey> matches that of any node on which a pod
                                of the set of pods is running
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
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
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            maxLength: 262144
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            maxLength: 262144
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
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
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      maxProperties: 1000
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    maxLength: 262144
                                    type: string
                                  maxItems: 1000
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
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
                    description: Annotations to add, without a restart.
                    maxProperties: 1000
                    type: object
                  antiAffinity:
                    description: >-
                      Allows only one member on a host. Without this, members are spread over hosts
                      as far as possible.
                    type: boolean
                  busyboxImage:
                    description: "Not supported: members do not wait for DNS."
                    maxLength: 262144
                    nullable: true
                    type: string
                  ephemeral:
                    description: >-
                      Gives the members no volumes, so that each one's data lives only as long as its
                      Pod.
                    nullable: true
                    type: boolean
                  etcdEnv:
                    description: Variables for etcd. One that repeats a flag of the operator's is refused.
                    items:
                      description: EnvVar represents an environment variable present in a Container.
                      properties:
                        name:
                          description: >-
                            Name of the environment variable. May consist of any printable ASCII characters
                            except '='.
                          maxLength: 262144
                          type: string
                        value:
                          description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                          maxLength: 262144
                          type: string
                        valueFrom:
                          description: >-
                            Source for the environment variable's value. Cannot be used if value is not
                            empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  maxLength: 262144
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  maxLength: 262144
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                  maxLength: 262144
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the specified API version.
                                  maxLength: 262144
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            fileKeyRef:
                              description: >-
                                FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to
                                be enabled.
                              properties:
                                key:
                                  description: >-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters
                                    except '='. During Alpha stage of the EnvFiles feature gate, the key size is
                                    limited to 128 characters.
                                  maxLength: 262144
                                  type: string
                                optional:
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist, an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: >-
                                    The path within the volume from which to select the file. Must be relative and
                                    may not contain the '..' path or start with '..'.
                                  maxLength: 262144
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing the env file.
                                  maxLength: 262144
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                            resourceFieldRef:
                              description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                              properties:
                                containerName:
                                  description: "Container name: required for volumes, optional for env vars"
                                  maxLength: 262144
                                  type: string
                                divisor:
                                  description: Specifies the output format of the exposed resources, defaults to "1"
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: "Required: resource to select"
                                  maxLength: 262144
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must be a valid secret key.
                                  maxLength: 262144
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  maxLength: 262144
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key must be defined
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
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: >-
                      Labels to add, without a restart. The label app and those that start with etcd_
                      are reserved.
                    maxProperties: 1000
                    type: object
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The members' nodeSelector, as in a Pod.
                    maxProperties: 1000
                    type: object
                  persistentVolumeClaimSpec:
                    description: >-
                      Each member's volume. The default is 8Gi of the default class. A cluster that
                      has no volumes gets them, member by member, when this is set.
                    nullable: true
                    properties:
                      accessModes:
                        description: "accessModes contains the desired access modes the volume should have. More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#access-modes-1"
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 1000
                        type: array
                      dataSource:
                        description: "dataSource field can be used to specify either: * An existing VolumeSnapshot object (snapshot.storage.k8s.io/VolumeSnapshot) * An existing PVC (PersistentVolumeClaim) If the provisioner or an external controller can support the specified data source, it will create a new volume based on the contents of the specified data source. When the AnyVolumeDataSource feature gate is enabled, dataSource contents will be copied to dataSourceRef, and dataSourceRef contents will be copied to dataSource when dataSourceRef.namespace is not specified. If the namespace is specified, then dataSourceRef will not be copied to dataSource."
                        properties:
                          apiGroup:
                            description: >-
                              APIGroup is the group for the resource being referenced. If APIGroup is not
                              specified, the specified Kind must be in the core API group. For any other
                              third-party types, APIGroup is required.
                            maxLength: 262144
                            type: string
                          kind:
                            description: Kind is the type of resource being referenced
                            maxLength: 262144
                            type: string
                          name:
                            description: Name is the name of resource being referenced
                            maxLength: 262144
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      dataSourceRef:
                        description: |-
                          dataSourceRef specifies the object from which to populate the volume with data, if a non-empty volume is desired. This may be any object from a non-empty API group (non core object) or a PersistentVolumeClaim object. When this field is specified, volume binding will only succeed if the type of the specified object matches some installed volume populator or dynamic provisioner. This field will replace the functionality of the dataSource field and as such if both fields are non-empty, they must have the same value. For backwards compatibility, when namespace isn't specified in dataSourceRef, both fields (dataSource and dataSourceRef) will be set to the same value automatically if one of them is empty and the other is non-empty. When namespace is specified in dataSourceRef, dataSource isn't set to the same value and must be empty. There are three important differences between dataSource and dataSourceRef: * While dataSource only allows two specific types of objects, dataSourceRef
                            allows any non-core object, as well as PersistentVolumeClaim objects.
                          * While dataSource ignores disallowed values (dropping them), dataSourceRef
                            preserves all values, and generates an error if a disallowed value is
                            specified.
                          * While dataSource only allows local objects, dataSourceRef allows objects
                            in any namespaces.
                          (Beta) Using this field requires the AnyVolumeDataSource feature gate to be enabled. (Alpha) Using the namespace field of dataSourceRef requires the CrossNamespaceVolumeDataSource feature gate to be enabled.
                        properties:
                          apiGroup:
                            description: >-
                              APIGroup is the group for the resource being referenced. If APIGroup is not
                              specified, the specified Kind must be in the core API group. For any other
                              third-party types, APIGroup is required.
                            maxLength: 262144
                            type: string
                          kind:
                            description: Kind is the type of resource being referenced
                            maxLength: 262144
                            type: string
                          name:
                            description: Name is the name of resource being referenced
                            maxLength: 262144
                            type: string
                          namespace:
                            description: >-
                              Namespace is the namespace of resource being referenced Note that when a
                              namespace is specified, a gateway.networking.k8s.io/ReferenceGrant object is required
                              in the referent namespace to allow that namespace's owner to accept the reference.
                              See the ReferenceGrant documentation for details. (Alpha) This field requires
                              the CrossNamespaceVolumeDataSource feature gate to be enabled.
                            maxLength: 262144
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      resources:
                        description: "resources represents the minimum resources the volume should have. If RecoverVolumeExpansionFailure feature is enabled users are allowed to specify resource requirements that are lower than previous value but must still be higher than capacity recorded in the status field of the claim. More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#resources"
                        properties:
                          limits:
                            additionalProperties:
                              description: |-
                                Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                                The serialization format is:

                                ``` <quantity>        ::= <signedNumber><suffix>

                                	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                                <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                                	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                                <decimalSI>       ::= m | "" | k | M | G | T | P | E

                                	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                                <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                                No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                                When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                                Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                                - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                                The sign will be omitted unless the number is negative.

                                Examples:

                                - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                                Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                                Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                                This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                              x-kubernetes-preserve-unknown-fields: true
                            description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                            maxProperties: 1000
                            type: object
                          requests:
                            additionalProperties:
                              description: |-
                                Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                                The serialization format is:

                                ``` <quantity>        ::= <signedNumber><suffix>

                                	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                                <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                                	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                                <decimalSI>       ::= m | "" | k | M | G | T | P | E

                                	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                                <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                                No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                                When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                                Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                                - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                                The sign will be omitted unless the number is negative.

                                Examples:

                                - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                                Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                                Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                                This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                              x-kubernetes-preserve-unknown-fields: true
                            description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                            maxProperties: 1000
                            type: object
                        type: object
                      selector:
                        description: selector is a label query over volumes to consider for binding.
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  maxLength: 262144
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  maxLength: 262144
                                  type: string
                                values:
                                  description: >-
                                    values is an array of string values. If the operator is In or NotIn, the values
                                    array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                    array must be empty. This array is replaced during a strategic merge patch.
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
                            description: >-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the
                              matchLabels map is equivalent to an element of matchExpressions, whose key field is
                              "key", the operator is "In", and the values array contains only "value". The
                              requirements are ANDed.
                            maxProperties: 1000
                            type: object
                        type: object
                      storageClassName:
                        description: "storageClassName is the name of the StorageClass required by the claim. More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#class-1"
                        maxLength: 262144
                        type: string
                      volumeAttributesClassName:
                        description: "volumeAttributesClassName may be used to set the VolumeAttributesClass used by this claim. If specified, the CSI driver will create or update the volume with the attributes defined in the corresponding VolumeAttributesClass. This has a different purpose than storageClassName, it can be changed after the claim is created. An empty string or nil value indicates that no VolumeAttributesClass will be applied to the claim. If the claim enters an Infeasible error state, this field can be reset to its previous value (including nil) to cancel the modification. If the resource referred to by volumeAttributesClass does not exist, this PersistentVolumeClaim will be set to a Pending state, as reflected by the modifyVolumeStatus field, until such as a resource exists. More info: https://kubernetes.io/docs/concepts/storage/volume-attributes-classes/"
                        maxLength: 262144
                        type: string
                      volumeMode:
                        description: >-
                          volumeMode defines what type of volume is required by the claim. Value of
                          Filesystem is implied when not included in claim spec.
                        maxLength: 262144
                        type: string
                      volumeName:
                        description: volumeName is the binding reference to the PersistentVolume backing this claim.
                        maxLength: 262144
                        type: string
                    type: object
                  resources:
                    description: The requests and limits of the etcd container.
                    nullable: true
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                          This field depends on the DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: >-
                                Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                where this field is used. It makes that resource available inside a container.
                              maxLength: 262144
                              type: string
                            request:
                              description: >-
                                Request is the name chosen for a request in the referenced claim. If empty,
                                everything from the claim is made available, otherwise only the result of this
                                request.
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 1000
                        type: array
                      limits:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        maxProperties: 1000
                        type: object
                      requests:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        maxProperties: 1000
                        type: object
                    type: object
                  securityContext:
                    description: >-
                      The Pods' securityContext. It replaces the default, which runs etcd as user
                      65532.
                    nullable: true
                    properties:
                      appArmorProfile:
                        description: >-
                          appArmorProfile is the AppArmor options to use by the containers in this pod.
                          Note that this field cannot be set when spec.os.name is windows.
                        properties:
                          localhostProfile:
                            description: >-
                              localhostProfile indicates a profile loaded on the node that should be used.
                              The profile must be preconfigured on the node to work. Must match the loaded name
                              of the profile. Must be set if and only if type is "Localhost".
                            maxLength: 262144
                            type: string
                          type:
                            description: |-
                              type indicates which kind of AppArmor profile will be applied. Valid options are:
                                Localhost - a profile pre-loaded on the node.
                                RuntimeDefault - the container runtime's default profile.
                                Unconfined - no AppArmor enforcement.
                            maxLength: 262144
                            type: string
                        required:
                        - type
                        type: object
                      fsGroup:
                        description: |-
                          A special supplemental group that applies to all containers in a pod. Some volume types allow the Kubelet to change the ownership of that volume to be owned by the pod:

                          1. The owning GID will be the FSGroup 2. The setgid bit is set (new files created in the volume will be owned by FSGroup) 3. The permission bits are OR'd with rw-rw----

                          If unset, the Kubelet will not modify the ownership and permissions of any volume. Note that this field cannot be set when spec.os.name is windows.
                        format: int64
                        type: integer
                      fsGroupChangePolicy:
                        description: "fsGroupChangePolicy defines behavior of changing ownership and permission of the volume before being exposed inside Pod. This field will only apply to volume types which support fsGroup based ownership(and permissions). It will have no effect on ephemeral volume types such as: secret, configmaps and emptydir. Valid values are \"OnRootMismatch\" and \"Always\". If not specified, \"Always\" is used. Note that this field cannot be set when spec.os.name is windows."
                        maxLength: 262144
                        type: string
                      runAsGroup:
                        description: >-
                          The GID to run the entrypoint of the container process. Uses runtime default if
                          unset. May also be set in SecurityContext.  If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence for
                          that container. Note that this field cannot be set when spec.os.name is windows.
                        format: int64
                        type: integer
                      runAsNonRoot:
                        description: >-
                          Indicates that the container must run as a non-root user. If true, the Kubelet
                          will validate the image at runtime to ensure that it does not run as UID 0 (root)
                          and fail to start the container if it does. If unset or false, no such
                          validation will be performed. May also be set in SecurityContext.  If set in both
                          SecurityContext and PodSecurityContext, the value specified in SecurityContext takes
                          precedence.
                        type: boolean
                      runAsUser:
                        description: >-
                          The UID to run the entrypoint of the container process. Defaults to user
                          specified in image metadata if unspecified. May also be set in SecurityContext.  If set
                          in both SecurityContext and PodSecurityContext, the value specified in
                          SecurityContext takes precedence for that container. Note that this field cannot be set
                          when spec.os.name is windows.
                        format: int64
                        type: integer
                      seLinuxChangePolicy:
                        description: |-
                          seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the Pod. It has no effect on nodes that do not support SELinux or to volumes does not support SELinux. Valid values are "MountOption" and "Recursive".

                          "Recursive" means relabeling of all files on all Pod volumes by the container runtime. This may be slow for large volumes, but allows mixing privileged and unprivileged Pods sharing the same volume on the same node.

                          "MountOption" mounts all eligible Pod volumes with `-o context` mount option. This requires all Pods that share the same volume to use the same SELinux label. It is not possible to share the same volume among privileged and unprivileged Pods. Eligible volumes are in-tree FibreChannel and iSCSI volumes, and all CSI volumes whose CSI driver announces SELinux support by setting spec.seLinuxMount: true in their CSIDriver instance. Other volumes are always re-labelled recursively. "MountOption" value is allowed only when SELinuxMount feature gate is enabled.

                          If not specified and SELinuxMount feature gate is enabled, "MountOption" is used. If not specified and SELinuxMount feature gate is disabled, "MountOption" is used for ReadWriteOncePod volumes and "Recursive" for all other volumes.

                          This field affects only Pods that have SELinux label set, either in PodSecurityContext or in SecurityContext of all containers.

                          All Pods that use the same volume should use the same seLinuxChangePolicy, otherwise some pods can get stuck in ContainerCreating state. Note that this field cannot be set when spec.os.name is windows.
                        maxLength: 262144
                        type: string
                      seLinuxOptions:
                        description: >-
                          The SELinux context to be applied to all containers. If unspecified, the
                          container runtime will allocate a random SELinux context for each container.  May also
                          be set in SecurityContext.  If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence for that container.
                          Note that this field cannot be set when spec.os.name is windows.
                        properties:
                          level:
                            description: Level is SELinux level label that applies to the container.
                            maxLength: 262144
                            type: string
                          role:
                            description: Role is a SELinux role label that applies to the container.
                            maxLength: 262144
                            type: string
                          type:
                            description: Type is a SELinux type label that applies to the container.
                            maxLength: 262144
                            type: string
                          user:
                            description: User is a SELinux user label that applies to the container.
                            maxLength: 262144
                            type: string
                        type: object
                      seccompProfile:
                        description: >-
                          The seccomp options to use by the containers in this pod. Note that this field
                          cannot be set when spec.os.name is windows.
                        properties:
                          localhostProfile:
                            description: >-
                              localhostProfile indicates a profile defined in a file on the node should be
                              used. The profile must be preconfigured on the node to work. Must be a descending
                              path, relative to the kubelet's configured seccomp profile location. Must be set
                              if type is "Localhost". Must NOT be set for any other type.
                            maxLength: 262144
                            type: string
                          type:
                            description: |-
                              type indicates which kind of seccomp profile will be applied. Valid options are:

                              Localhost - a profile defined in a file on the node should be used. RuntimeDefault - the container runtime default profile should be used. Unconfined - no profile should be applied.
                            maxLength: 262144
                            type: string
                        required:
                        - type
                        type: object
                      supplementalGroups:
                        description: >-
                          A list of groups applied to the first process run in each container, in
                          addition to the container's primary GID and fsGroup (if specified).  If the
                          SupplementalGroupsPolicy feature is enabled, the supplementalGroupsPolicy field determines
                          whether these are in addition to or instead of any group memberships defined in the
                          container image. If unspecified, no additional groups are added, though group
                          memberships defined in the container image may still be used, depending on the
                          supplementalGroupsPolicy field. Note that this field cannot be set when spec.os.name
                          is windows.
                        items:
                          format: int64
                          type: integer
                        maxItems: 1000
                        type: array
                      supplementalGroupsPolicy:
                        description: >-
                          Defines how supplemental groups of the first container processes are
                          calculated. Valid values are "Merge" and "Strict". If not specified, "Merge" is used.
                          (Alpha) Using the field requires the SupplementalGroupsPolicy feature gate to be
                          enabled and the container runtime must implement support for this feature. Note that
                          this field cannot be set when spec.os.name is windows.
                        maxLength: 262144
                        type: string
                      sysctls:
                        description: >-
                          Sysctls hold a list of namespaced sysctls used for the pod. Pods with
                          unsupported sysctls (by the container runtime) might fail to launch. Note that this field
                          cannot be set when spec.os.name is windows.
                        items:
                          description: Sysctl defines a kernel parameter to be set
                          properties:
                            name:
                              description: Name of a property to set
                              maxLength: 262144
                              type: string
                            value:
                              description: Value of a property to set
                              maxLength: 262144
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        maxItems: 1000
                        type: array
                      windowsOptions:
                        description: >-
                          The Windows specific settings applied to all containers. If unspecified, the
                          options within a container's SecurityContext will be used. If set in both
                          SecurityContext and PodSecurityContext, the value specified in SecurityContext takes
                          precedence. Note that this field cannot be set when spec.os.name is linux.
                        properties:
                          gmsaCredentialSpec:
                            description: >-
                              GMSACredentialSpec is where the GMSA admission webhook
                              (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named
                              by the GMSACredentialSpecName field.
                            maxLength: 262144
                            type: string
                          gmsaCredentialSpecName:
                            description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                            maxLength: 262144
                            type: string
                          hostProcess:
                            description: >-
                              HostProcess determines if a container should be run as a 'Host Process'
                              container. All of a Pod's containers must have the same effective HostProcess value (it
                              is not allowed to have a mix of HostProcess containers and non-HostProcess
                              containers). In addition, if HostProcess is true then HostNetwork must also be set to
                              true.
                            type: boolean
                          runAsUserName:
                            description: >-
                              The UserName in Windows to run the entrypoint of the container process.
                              Defaults to the user specified in image metadata if unspecified. May also be set in
                              PodSecurityContext. If set in both SecurityContext and PodSecurityContext, the value
                              specified in SecurityContext takes precedence.
                            maxLength: 262144
                            type: string
                        type: object
                    type: object
                  tolerations:
                    description: The members' tolerations, as in a Pod.
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: >-
                            Effect indicates the taint effect to match. Empty means match all taint
                            effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          maxLength: 262144
                          type: string
                        key:
                          description: >-
                            Key is the taint key that the toleration applies to. Empty means match all
                            taint keys. If the key is empty, operator must be Exists; this combination means to
                            match all values and all keys.
                          maxLength: 262144
                          type: string
                        operator:
                          description: >-
                            Operator represents a key's relationship to the value. Valid operators are
                            Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                            that a pod can tolerate all taints of a particular category.
                          maxLength: 262144
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                            default, it is not set, which means tolerate the taint forever (do not evict). Zero
                            and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: >-
                            Value is the taint value the toleration matches to. If the operator is Exists,
                            the value should be empty, otherwise just a regular string.
                          maxLength: 262144
                          type: string
                      type: object
                    maxItems: 1000
                    type: array
                type: object
              repository:
                description: The image's repository. The default is quay.io/coreos/etcd.
                maxLength: 262144
                nullable: true
                type: string
              restore:
                description: >-
                  The snapshot that a new cluster starts from. It has no effect on one that has
                  held data.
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
              size:
                description: >-
                  The number of members. An even number survives no more failures than the odd
                  one below it.
                format: int32
                maximum: 7.0
                minimum: 1.0
                type: integer
              version:
                description: >-
                  The etcd version, 3.4.0 or later. Without it a new cluster gets the operator's
                  default and keeps it.
                maxLength: 262144
                nullable: true
                type: string
            required:
            - size
            type: object
            x-kubernetes-validations:
            - message: spec.pod.persistentVolumeClaimSpec cannot be removed
              rule: >-
                self.?pod.?persistentVolumeClaimSpec.hasValue() ||
                !oldSelf.?pod.?persistentVolumeClaimSpec.hasValue()
            - message: spec.pod.ephemeral and spec.pod.persistentVolumeClaimSpec exclude each other
              rule: "!(self.?pod.?ephemeral.orValue(false) && self.?pod.?persistentVolumeClaimSpec.hasValue())"
            - message: spec.pod.ClusterDomain cannot change
              rule: "(has(self.pod) && has(self.pod.ClusterDomain) ? self.pod.ClusterDomain : '') == (has(oldSelf.pod) && has(oldSelf.pod.ClusterDomain) ? oldSelf.pod.ClusterDomain : '')"
            - message: >-
                spec.TLS.static.member.peerSecret cannot be added or removed, and neither can
                spec.TLS.generated
              rule: >-
                (self.?TLS.?generated.hasValue() ||
                self.?TLS.?static.?member.?peerSecret.orValue('') != '') == (oldSelf.?TLS.?generated.hasValue() ||
                oldSelf.?TLS.?static.?member.?peerSecret.orValue('') != '')
            - message: >-
                spec.TLS.static.member.serverSecret cannot be added or removed, and neither can
                spec.TLS.generated
              rule: >-
                (self.?TLS.?generated.hasValue() ||
                self.?TLS.?static.?member.?serverSecret.orValue('') != '') == (oldSelf.?TLS.?generated.hasValue() ||
                oldSelf.?TLS.?static.?member.?serverSecret.orValue('') != '')
            - message: >-
                spec.TLS.static.member.serverSecret and spec.TLS.static.operatorSecret must be
                set together
              rule: >-
                (self.?TLS.?static.?member.?serverSecret.orValue('') == '') ==
                (self.?TLS.?static.?operatorSecret.orValue('') == '')
            - message: spec.TLS.generated and spec.TLS.static exclude each other
              rule: "!(self.?TLS.?generated.hasValue() && self.?TLS.?static.hasValue())"
            - message: >-
                spec.auth cannot be removed while it is on. Set spec.auth.enabled to false
                first, which lets in every client that can connect
              rule: has(self.auth) || !has(oldSelf.auth) || !oldSelf.auth.?enabled.orValue(true)
          status:
            default:
              observedGeneration: -1
            description: What the operator has seen and is doing.
            nullable: true
            properties:
              acceptedSpec:
                description: >-
                  The last spec that could be run. The database stays on it while a later one is
                  refused.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
              clientPort:
                description: The port of the Service for clients.
                format: int32
                nullable: true
                type: integer
              clusterID:
                description: The ID that the database gave itself. Absent until it has formed.
                nullable: true
                type: string
              conditions:
                description: Ready, UpToDate, SpecAccepted and others.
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
              controlPaused:
                description: Whether changes are paused.
                type: boolean
              currentImage:
                description: >-
                  The image that members are moved to. It follows the spec once a test Pod has
                  run the spec's image.
                nullable: true
                properties:
                  id:
                    description: The image's digest, which members run so that a moved tag changes nothing.
                    nullable: true
                    type: string
                  image:
                    description: The image's name, as in a Pod.
                    type: string
                  version:
                    description: The version of the database in the image. An edition follows a plus sign.
                    type: string
                required:
                - image
                - version
                type: object
              currentVersion:
                description: The lowest version among the members.
                nullable: true
                type: string
              epoch:
                description: >-
                  The number of forced recoveries and restores in place. A volume from before the
                  last one is never used again.
                format: int32
                nullable: true
                type: integer
              founding:
                additionalProperties:
                  type: string
                description: >-
                  The settings that were chosen when the database was created, and that every
                  later member gets too.
                type: object
              import:
                description: How far the move from an etcd's spec.importFrom has come.
                nullable: true
                properties:
                  phase:
                    description: Checking, Syncing, Following, CuttingOver, Finishing and Done, in that order.
                    enum:
                    - Checking
                    - Syncing
                    - Following
                    - CuttingOver
                    - Finishing
                    - Done
                    type: string
                  port:
                    description: The port on which the source's pods serve clients.
                    format: int32
                    nullable: true
                    type: integer
                  selectors:
                    description: The selectors of the source's Services.
                    items:
                      additionalProperties:
                        type: string
                      type: object
                    type: array
                  source:
                    description: The lowest version among the source's members.
                    nullable: true
                    type: string
                  updated:
                    description: When the phase last changed.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              knownImages:
                description: >-
                  The versions and digests that test Pods found in the images that are in use or
                  asked for.
                items:
                  description: A server image.
                  properties:
                    id:
                      description: The image's digest, which members run so that a moved tag changes nothing.
                      nullable: true
                      type: string
                    image:
                      description: The image's name, as in a Pod.
                      type: string
                    version:
                      description: The version of the database in the image. An edition follows a plus sign.
                      type: string
                  required:
                  - image
                  - version
                  type: object
                type: array
              lastBackup:
                description: The result of the last backup.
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
              layout:
                description: The settings that the stored data depends on, and that therefore cannot change.
                nullable: true
                type: string
              mark:
                description: >-
                  How far the database's data is known to have come. Data that comes back older
                  than this is not served.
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
                  time:
                    description: When that was recorded.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              marks:
                description: >-
                  Notes of what the operator has switched on in the database, and of one-time
                  steps that it has done.
                items:
                  type: string
                type: array
              memberRecords:
                description: Every member, oldest first.
                items:
                  description: One server of a database.
                  properties:
                    ephemeral:
                      description: Whether the member has no volume, so that its data is lost with its Pod.
                      type: boolean
                    group:
                      description: The group that the member belongs to.
                      type: string
                    id:
                      description: The ID by which the database knows the member.
                      nullable: true
                      type: string
                    image:
                      description: The image of the member's Pod. A Pod that is created again gets the same one.
                      type: string
                    inheritedPod:
                      description: >-
                        The name of the member's Pod, while that is still the one which the previous
                        operator made.
                      nullable: true
                      type: string
                    mark:
                      description: How far this member's own data is known to have come.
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
                        time:
                          description: When that was recorded.
                          format: date-time
                          type: string
                      required:
                      - time
                      type: object
                    name:
                      description: The member's name. It is chosen at random, and never used again.
                      type: string
                    phase:
                      description: How far the member has come in joining, restarting or leaving.
                      enum:
                      - Pending
                      - Joining
                      - Running
                      - Restarting
                      - Recovering
                      - Stopped
                      type: string
                    priming:
                      description: |-
                        Whether the member is being restarted on its old image before an upgrade. etcd 3.5 then takes a Raft snapshot, so
                        that 3.6 does not replay old log entries that crash it.
                      type: boolean
                    retiring:
                      description: >-
                        Whether the database was asked to remove the member. It then leaves, whatever
                        the spec says later.
                      type: boolean
                    seed:
                      description: >-
                        Whether the member creates the database from a backup, and has yet to be seen
                        running.
                      type: boolean
                    terminations:
                      description: The last times at which the member's server ended while the others had a quorum.
                      items:
                        description: >-
                          Time is a wrapper around time.Time which supports correct marshaling to YAML
                          and JSON.  Wrappers are provided for many of the factory methods that the time
                          package offers.
                        format: date-time
                        type: string
                      type: array
                    trust:
                      description: The checksum of the CA certificates and keys that the member's Pod started with.
                      nullable: true
                      type: string
                    unreadySince:
                      description: Since when the member has been down while the others had a quorum.
                      format: date-time
                      nullable: true
                      type: string
                    upgradeTo:
                      description: The version that the member is being upgraded to, until it reports that version.
                      nullable: true
                      type: string
                    version:
                      description: The version that the member last reported, or is expected to report.
                      type: string
                    volumeUID:
                      description: "The UID of the object that holds the member's data: its claim, or its Pod if it has no claim."
                      nullable: true
                      type: string
                  required:
                  - group
                  - image
                  - name
                  - phase
                  - version
                  type: object
                type: array
              members:
                description: The members' names.
                nullable: true
                properties:
                  ready:
                    description: Voting members that have just served a read.
                    items:
                      type: string
                    type: array
                  unready:
                    description: The members that are not ready.
                    items:
                      type: string
                    type: array
                type: object
              noQuorumSince:
                description: Since when the operator has seen no quorum.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              phase:
                description: >-
                  Creating or Running. Failed, which is never final, means that it cannot be
                  created as it stands.
                nullable: true
                type: string
              plan:
                description: The actions still to do. Only the first is under way.
                items:
                  description: One step of a plan.
                  properties:
                    creationTime:
                      description: When the plan was made.
                      format: date-time
                      type: string
                    group:
                      default: ""
                      description: That member's group.
                      type: string
                    id:
                      description: A random ID that tells this action from others.
                      type: string
                    intent:
                      default: ""
                      description: "What the plan is for: Add, Remove, Restart, Recreate, Recover or Defragment."
                      type: string
                    memberID:
                      default: ""
                      description: The name of the member that the action is done to.
                      type: string
                    reason:
                      default: ""
                      description: Why the plan was made.
                      type: string
                    startTime:
                      description: When this action became the first in the plan.
                      format: date-time
                      nullable: true
                      type: string
                    type:
                      description: What the action does, such as RestartMember.
                      type: string
                  required:
                  - creationTime
                  - id
                  - type
                  type: object
                type: array
              reason:
                description: Why the operator is stalled.
                nullable: true
                type: string
              recoveryToken:
                description: >-
                  The token that an order to recover must name. It is valid for one order during
                  one outage.
                nullable: true
                type: string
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
                  replaced:
                    description: The members that the restore has replaced, until their volumes are deleted.
                    items:
                      type: string
                    type: array
                  revision:
                    description: The revision at which writes were stopped.
                    format: int64
                    nullable: true
                    type: integer
                  safetyBackup:
                    description: The backup of the data that the restore replaces. Retention never removes it.
                    nullable: true
                    type: string
                  since:
                    description: When that stage began.
                    format: date-time
                    type: string
                  stage:
                    description: >-
                      Checking, then Saving and Loading while writes are stopped, then Copying, and
                      in the end Done or Failed.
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
                - since
                - stage
                - token
                type: object
              serviceName:
                description: The Service for clients.
                nullable: true
                type: string
              size:
                description: The number of voting members.
                format: int32
                nullable: true
                type: integer
              targetVersion:
                description: The version that an upgrade is heading for.
                nullable: true
                type: string
              token:
                description: >-
                  The token that an order to restore an etcd cluster in place must name. It is
                  valid for one order.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: EtcdCluster
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name must start with a letter, hold no dot and have at most 52
            characters
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.size
        statusReplicasPath: .status.size
      status: {}
