# Written by `cargo xtask gen-crds` from the types in crates/vault-operator. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vaultservices.vault.security.coreos.com
spec:
  group: vault.security.coreos.com
  names:
    kind: VaultService
    plural: vaultservices
    shortNames:
    - vault
    singular: vaultservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.replicas
      name: Pods
      type: integer
    - jsonPath: .status.vaultStatus.active
      name: Active
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.image
      name: Image
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Vault cluster
        properties:
          spec:
            default: {}
            description: A Vault cluster.
            properties:
              TLS:
                description: The certificates that the pods serve. By default they are generated and renewed.
                nullable: true
                properties:
                  alsoPlainHTTP:
                    description: >-
                      Has the pods also serve plain HTTP on port 8210, for a Service of yours, while
                      clients move to TLS. A change replaces the pods one by one.
                    nullable: true
                    type: boolean
                  generated:
                    description: Settings of generated certificates.
                    nullable: true
                    properties:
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
                  servingCert:
                    description: If true, serving-cert issues the certificate, into the Secret NAME-serving-cert.
                    nullable: true
                    type: boolean
                  static:
                    description: Certificates of your own. The operator never writes to these Secrets.
                    nullable: true
                    properties:
                      clientSecret:
                        description: >-
                          Holds the CA as vault-client-ca.crt or ca.crt. Leave it out if serverSecret has
                          ca.crt, as cert-manager's does.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                      serverSecret:
                        description: >-
                          Holds server.crt and server.key, or tls.crt and tls.key. The certificate must
                          cover NAME.NAMESPACE.svc.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                    type: object
                type: object
              baseImage:
                description: >-
                  The image without its tag. Default hashicorp/vault, or openbao/openbao for that
                  flavor.
                maxLength: 262144
                nullable: true
                type: string
              baseimage:
                description: Another spelling of baseImage.
                maxLength: 262144
                nullable: true
                type: string
              caBundle:
                description: Copies of the CA bundle for clients in other namespaces.
                nullable: true
                properties:
                  namespaces:
                    description: >-
                      The namespaces that get one. Besides this one, the operator's setting
                      caBundleNamespaces must allow each. "*" means all that it allows.
                    items:
                      maxLength: 262144
                      pattern: ^(\*|[-a-z0-9]{1,63})$
                      type: string
                    maxItems: 1000
                    type: array
                required:
                - namespaces
                type: object
              configMapName:
                description: >-
                  A ConfigMap whose key vault.hcl holds further configuration. A change replaces
                  the pods one by one.
                maxLength: 262144
                nullable: true
                pattern: ^[-.a-z0-9]{0,248}$
                type: string
              configmapName:
                description: Another spelling of configMapName.
                maxLength: 262144
                nullable: true
                pattern: ^[-.a-z0-9]{0,248}$
                type: string
              configmapname:
                description: Another spelling of configMapName.
                maxLength: 262144
                nullable: true
                pattern: ^[-.a-z0-9]{0,248}$
                type: string
              configuration:
                description: Audit devices, policies, auth methods and secret engines to keep in place.
                nullable: true
                properties:
                  audit:
                    description: Audit devices.
                    items:
                      description: An audit device. Vault cannot change one in place.
                      properties:
                        options:
                          description: Its options, such as file_path.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: Its name.
                          maxLength: 262144
                          type: string
                        type:
                          description: file, socket or syslog.
                          maxLength: 262144
                          type: string
                      required:
                      - path
                      - type
                      type: object
                    maxItems: 10
                    nullable: true
                    type: array
                  auth:
                    description: Auth methods.
                    items:
                      description: An auth method or a secret engine.
                      properties:
                        deletionPolicy:
                          description: >-
                            Retain, the default, or Delete, with which pruning disables it and so destroys
                            all that it holds.
                          enum:
                          - Retain
                          - Delete
                          type: string
                        options:
                          description: Its options, such as a kv engine's version. They cannot be changed.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: Where it is mounted.
                          maxLength: 262144
                          type: string
                        tune:
                          description: >-
                            Its tunable settings, such as max_lease_ttl. One that is removed returns to
                            Vault's default.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          description: Such as kubernetes, kv or pki. It cannot be changed.
                          maxLength: 262144
                          type: string
                        writes:
                          description: What to write beneath it, in order.
                          items:
                            description: One write to Vault's API. One that makes a key or a credential happens once.
                            properties:
                              data:
                                description: The fields to write. One that is removed returns to Vault's default.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              dataFrom:
                                additionalProperties:
                                  properties:
                                    key:
                                      description: The key in it.
                                      maxLength: 262144
                                      type: string
                                    name:
                                      description: The Secret.
                                      maxLength: 262144
                                      pattern: ^[-.a-z0-9]{1,253}$
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                description: Further fields, each from a Secret in this namespace.
                                maxProperties: 1000
                                nullable: true
                                type: object
                              path:
                                description: The path beneath the mount.
                                maxLength: 262144
                                type: string
                              unlessListed:
                                description: Writes once, and only if this path beneath the mount lists nothing.
                                maxLength: 262144
                                nullable: true
                                type: string
                            required:
                            - path
                            type: object
                          maxItems: 1000
                          nullable: true
                          type: array
                      required:
                      - path
                      - type
                      type: object
                    maxItems: 100
                    nullable: true
                    type: array
                  groups:
                    description: Identity groups.
                    items:
                      description: An identity group. Its members are left alone.
                      properties:
                        alias:
                          description: >-
                            The group of an auth method whose members belong to this one. An external group
                            has at most one.
                          nullable: true
                          properties:
                            auth:
                              description: The auth method's path, such as oidc.
                              maxLength: 262144
                              type: string
                            name:
                              description: Its name there, such as a value of an OIDC groups claim.
                              maxLength: 262144
                              minLength: 1
                              type: string
                          required:
                          - auth
                          - name
                          type: object
                        metadata:
                          description: Its metadata.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: Its name. Names that differ only in case are the same group.
                          maxLength: 262144
                          type: string
                        policies:
                          description: The policies that its members get.
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          nullable: true
                          type: array
                        type:
                          description: >-
                            internal or external. Default external with an alias, and else internal. It
                            cannot be changed.
                          maxLength: 262144
                          nullable: true
                          pattern: ^(internal|external)$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                  plugins:
                    description: >-
                      Entries of the plugin catalog. They are never pruned, since a mount may still
                      need one.
                    items:
                      description: >-
                        A plugin whose program is in Vault's plugin_directory. It is registered without
                        a version.
                      properties:
                        args:
                          description: The program's arguments.
                          items:
                            maxLength: 262144
                            type: string
                          maxItems: 1000
                          nullable: true
                          type: array
                        command:
                          description: The program's file name. Default the plugin's name.
                          maxLength: 262144
                          nullable: true
                          type: string
                        name:
                          description: Its name, which a mount gives as its type.
                          maxLength: 262144
                          type: string
                        sha256:
                          description: The program's SHA-256, in hexadecimal.
                          maxLength: 262144
                          type: string
                        type:
                          description: auth, secret or database.
                          maxLength: 262144
                          pattern: ^(auth|secret|database)$
                          type: string
                      required:
                      - name
                      - sha256
                      - type
                      type: object
                    maxItems: 100
                    nullable: true
                    type: array
                  policies:
                    description: ACL policies.
                    items:
                      description: An ACL policy.
                      properties:
                        name:
                          description: Its name, which Vault keeps in lower case.
                          maxLength: 262144
                          type: string
                        rules:
                          description: >-
                            Its text. In identity.entity.aliases.__accessor__PATH, the accessor of the auth
                            method at PATH is filled in.
                          maxLength: 262144
                          type: string
                      required:
                      - name
                      - rules
                      type: object
                    maxItems: 1000
                    nullable: true
                    type: array
                  prune:
                    description: >-
                      Whether what the operator created is deleted once it is no longer named.
                      Default true.
                    nullable: true
                    type: boolean
                  secretEngines:
                    description: Secret engines.
                    items:
                      description: An auth method or a secret engine.
                      properties:
                        deletionPolicy:
                          description: >-
                            Retain, the default, or Delete, with which pruning disables it and so destroys
                            all that it holds.
                          enum:
                          - Retain
                          - Delete
                          type: string
                        options:
                          description: Its options, such as a kv engine's version. They cannot be changed.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: Where it is mounted.
                          maxLength: 262144
                          type: string
                        tune:
                          description: >-
                            Its tunable settings, such as max_lease_ttl. One that is removed returns to
                            Vault's default.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          description: Such as kubernetes, kv or pki. It cannot be changed.
                          maxLength: 262144
                          type: string
                        writes:
                          description: What to write beneath it, in order.
                          items:
                            description: One write to Vault's API. One that makes a key or a credential happens once.
                            properties:
                              data:
                                description: The fields to write. One that is removed returns to Vault's default.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              dataFrom:
                                additionalProperties:
                                  properties:
                                    key:
                                      description: The key in it.
                                      maxLength: 262144
                                      type: string
                                    name:
                                      description: The Secret.
                                      maxLength: 262144
                                      pattern: ^[-.a-z0-9]{1,253}$
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                description: Further fields, each from a Secret in this namespace.
                                maxProperties: 1000
                                nullable: true
                                type: object
                              path:
                                description: The path beneath the mount.
                                maxLength: 262144
                                type: string
                              unlessListed:
                                description: Writes once, and only if this path beneath the mount lists nothing.
                                maxLength: 262144
                                nullable: true
                                type: string
                            required:
                            - path
                            type: object
                          maxItems: 1000
                          nullable: true
                          type: array
                      required:
                      - path
                      - type
                      type: object
                    maxItems: 100
                    nullable: true
                    type: array
                type: object
              flavor:
                description: >-
                  Vault or OpenBao. By default it is OpenBao if baseImage has that word in it. It
                  cannot be changed.
                enum:
                - Vault
                - OpenBao
                type: string
              importFrom:
                description: >-
                  The Vault whose data a new one takes over. It has no effect on a Vault that has
                  data of its own.
                nullable: true
                properties:
                  address:
                    description: >-
                      The source's URL as a pod of this namespace reaches it, such as
                      http://vault:8200. With file or etcd it may be left out, and the source is then not checked.
                    maxLength: 300
                    minLength: 1
                    nullable: true
                    type: string
                  cutover:
                    description: >-
                      Takes over as soon as nothing is in the way. On Raft that removes the source's
                      members, and there is no going back.
                    nullable: true
                    type: boolean
                  etcd:
                    description: The etcd of a source on etcd storage.
                    nullable: true
                    properties:
                      endpoints:
                        description: Its URLs, such as https://etcd.example.com:2379.
                        items:
                          maxLength: 262144
                          pattern: ^https?://[-.:\[\]A-Za-z0-9]{1,260}$
                          type: string
                        maxItems: 20
                        minItems: 1
                        type: array
                      path:
                        description: The prefix of Vault's keys. Default /vault/. It cannot be changed after init.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-_./A-Za-z0-9]{0,200}$
                        type: string
                      tlsSecret:
                        description: >-
                          Holds etcd-client.crt, etcd-client.key and etcd-client-ca.crt, or tls.crt,
                          tls.key and ca.crt.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                    required:
                    - endpoints
                    type: object
                  file:
                    description: The volume of a source on file storage.
                    nullable: true
                    properties:
                      claimName:
                        description: The PersistentVolumeClaim, which is mounted read-only.
                        maxLength: 262144
                        pattern: ^[-.a-z0-9]{1,253}$
                        type: string
                      path:
                        description: The folder on that volume which holds core and sys. Default its top.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-_./A-Za-z0-9]{0,200}$
                        type: string
                    required:
                    - claimName
                    type: object
                  keysSecret:
                    description: >-
                      A Secret with the source's keys as vault-unseal-0 and so on, and a root token
                      as vault-root. It is only read.
                    maxLength: 262144
                    pattern: ^[-.a-z0-9]{1,253}$
                    type: string
                  podLabels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: >-
                      Further labels for the Jobs that dial the source, such as one that its
                      NetworkPolicy asks for.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  tls:
                    description: The source's certificates, if it serves TLS.
                    nullable: true
                    properties:
                      clientSecret:
                        description: A Secret with tls.crt and tls.key, if the source asks for a client certificate.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                      secretName:
                        description: >-
                          A Secret with the source's CA as ca.crt or vault-client-ca.crt. Unset, the
                          certificate must come from a public CA.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                      serverName:
                        description: The name that the source's certificate must have. Default the host of address.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.A-Za-z0-9]{0,253}$
                        type: string
                      signerSecret:
                        description: >-
                          A Secret with the source's CA and its key, as ca.crt and ca.key or as tls.crt
                          and tls.key. The generated certificates then come from a copy of that CA, so
                          clients keep their bundle.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                    type: object
                required:
                - keysSecret
                type: object
                x-kubernetes-validations:
                - message: set address, file or etcd
                  rule: has(self.address) || has(self.file) || has(self.etcd)
                - message: set file or etcd, not both
                  rule: "!(has(self.file) && has(self.etcd))"
              ingress:
                description: An Ingress NAME that leads to the active pod.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The Ingress's annotations.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  className:
                    description: The IngressClass. Default the cluster's.
                    maxLength: 262144
                    nullable: true
                    type: string
                  hosts:
                    description: The host names. A generated certificate covers them too.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                  serviceAnnotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: >-
                      Annotations of Service NAME-active, for a controller that reads its backend's
                      settings there.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  tlsSecret:
                    description: >-
                      The Secret with the certificate that the ingress controller serves. Default the
                      controller's own.
                    maxLength: 262144
                    nullable: true
                    pattern: ^[-.a-z0-9]{0,253}$
                    type: string
                required:
                - hosts
                type: object
              monitoring:
                description: How Prometheus finds Vault's metrics.
                nullable: true
                properties:
                  serviceMonitor:
                    description: A ServiceMonitor, if the cluster has that kind.
                    nullable: true
                    properties:
                      enabled:
                        description: Default true inside this block.
                        nullable: true
                        type: boolean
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
                description: Who may reach the pods.
                nullable: true
                properties:
                  clients:
                    description: >-
                      Who may reach port 8200. Default every pod in this namespace. An empty list
                      admits nobody.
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
                    description: Default false.
                    nullable: true
                    type: boolean
                  metrics:
                    description: Who may reach port 9102. Default the clients.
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
                type: object
              nodes:
                description: The number of Vault pods. Default 1. It takes 3 to survive the loss of one.
                format: int32
                maximum: 15.0
                minimum: 0.0
                nullable: true
                type: integer
              paused:
                description: If true, the operator reports status but changes nothing and unseals nothing.
                nullable: true
                type: boolean
              pod:
                description: Settings of the pods. A change replaces them one by one.
                nullable: true
                properties:
                  affinity:
                    description: Further rules for scheduling. The pods spread over hosts and zones without any.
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
                    description: Further annotations.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  env:
                    description: Variables of the Vault container, such as a seal's credentials.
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
                  envFrom:
                    description: Sources of further variables.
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
                    nullable: true
                    type: array
                  imagePullSecrets:
                    description: Secrets for pulling the image.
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
                  initContainers:
                    description: >-
                      Further init containers, which run after the operator's. One with no
                      securityContext gets Vault's.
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
                  labels:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Further labels.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  livenessProbe:
                    description: >-
                      The probe that restarts a Vault that gives no answer. By default 6 tries must
                      fail, 10 seconds apart.
                    nullable: true
                    properties:
                      failureThreshold:
                        description: How many tries in a row must fail.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      initialDelaySeconds:
                        description: The wait before the first try.
                        format: int32
                        minimum: 0.0
                        nullable: true
                        type: integer
                      periodSeconds:
                        description: The time between tries.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      timeoutSeconds:
                        description: How long a try may take. Default 5.
                        format: int32
                        maximum: 60.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                    type: object
                  nodeSelector:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Labels that a node must have.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  plugins:
                    description: >-
                      Programs to put into /vault/plugins, which becomes Vault's plugin_directory.
                      With an empty list, an init container of yours can fill the volume vault-plugins.
                    items:
                      description: A plugin's program, copied out of an image when a pod starts.
                      properties:
                        image:
                          description: The image. It needs no shell.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        name:
                          description: The file's name in /vault/plugins, which is the plugin's command.
                          maxLength: 262144
                          pattern: ^[A-Za-z0-9][-_.+A-Za-z0-9]{0,127}$
                          type: string
                        path:
                          description: The program's path in the image.
                          maxLength: 1024
                          pattern: ^/
                          type: string
                      required:
                      - image
                      - name
                      - path
                      type: object
                    maxItems: 32
                    nullable: true
                    type: array
                  priorityClassName:
                    description: The pods' PriorityClass.
                    maxLength: 262144
                    nullable: true
                    type: string
                  readinessProbe:
                    description: >-
                      The probe that takes a pod out of the Services. By default 2 tries must fail, 2
                      seconds apart.
                    nullable: true
                    properties:
                      failureThreshold:
                        description: How many tries in a row must fail.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      initialDelaySeconds:
                        description: The wait before the first try.
                        format: int32
                        minimum: 0.0
                        nullable: true
                        type: integer
                      periodSeconds:
                        description: The time between tries.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      timeoutSeconds:
                        description: How long a try may take. Default 5.
                        format: int32
                        maximum: 60.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                    type: object
                  resources:
                    description: Resources of the Vault container.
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
                    description: >-
                      Replaces the default, which is user 100, group 1000 and what the restricted
                      level asks.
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
                  serviceAccountAnnotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: >-
                      With this map, even an empty one, the operator makes the pods' ServiceAccount
                      and gives it these annotations. Its name is serviceAccountName, or else NAME.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  serviceAccountName:
                    description: The pods' ServiceAccount.
                    maxLength: 262144
                    nullable: true
                    type: string
                  sidecars:
                    description: >-
                      Further containers beside Vault. One with no securityContext gets Vault's. One
                      that is not ready keeps its pod out of the Services.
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
                  startupProbe:
                    description: >-
                      The probe that waits for Vault to listen. By default it tries each second for
                      30 minutes.
                    nullable: true
                    properties:
                      failureThreshold:
                        description: How many tries in a row must fail.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      initialDelaySeconds:
                        description: The wait before the first try.
                        format: int32
                        minimum: 0.0
                        nullable: true
                        type: integer
                      periodSeconds:
                        description: The time between tries.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      timeoutSeconds:
                        description: How long a try may take. Default 5.
                        format: int32
                        maximum: 60.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                    type: object
                  terminationGracePeriodSeconds:
                    description: How long a pod may take to end. Default 30.
                    format: int64
                    maximum: 86400.0
                    minimum: 5.0
                    nullable: true
                    type: integer
                  tolerations:
                    description: Taints that the pods tolerate.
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
                    description: Replaces the default spread over hosts and zones.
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
                  volumeMounts:
                    description: Where the Vault container mounts them.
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
                  volumes:
                    description: Further volumes of any kind, for volumeMounts, sidecars and init containers.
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
                type: object
              podDisruptionBudget:
                description: Whether evictions are held to one pod at a time.
                nullable: true
                properties:
                  enabled:
                    description: Default true. A single pod never has one.
                    nullable: true
                    type: boolean
                type: object
              restoreFrom:
                description: >-
                  The snapshot that a new Vault starts from. It has no effect once Vault has been
                  initialised.
                nullable: true
                properties:
                  keysSecret:
                    description: >-
                      A copy of the key Secret of the Vault that it was taken from, under another
                      name than this Vault's own.
                    maxLength: 262144
                    pattern: ^[-.a-z0-9]{1,253}$
                    type: string
                  snapshot:
                    description: The snapshot, and where it is.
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
                required:
                - keysSecret
                - snapshot
                type: object
              route:
                description: A Gateway API route NAME that leads to the active pod.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: The route's annotations.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  gateway:
                    description: The Gateway. The operator's setting allowedGateways must list it.
                    properties:
                      name:
                        description: Its name.
                        maxLength: 262144
                        pattern: ^[-.a-z0-9]{1,253}$
                        type: string
                      namespace:
                        description: Its namespace. Default this one.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-a-z0-9]{0,63}$
                        type: string
                      sectionName:
                        description: The listener's name.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                    required:
                    - name
                    type: object
                  hosts:
                    description: The host names. A generated certificate covers them too.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                  kind:
                    description: >-
                      TLSRoute, the default, passes TLS through to Vault. HTTPRoute ends it at the
                      Gateway, and comes with a BackendTLSPolicy.
                    enum:
                    - TLSRoute
                    - HTTPRoute
                    type: string
                required:
                - gateway
                - hosts
                type: object
                x-kubernetes-validations:
                - message: >-
                    an HTTPRoute needs gateway.sectionName to name an HTTPS listener, or it would
                    also take tokens over plain HTTP
                  rule: "!has(self.kind) || self.kind != 'HTTPRoute' || has(self.gateway.sectionName) && self.gateway.sectionName != ''"
              service:
                description: Settings of Service NAME.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 262144
                      type: string
                    description: Its annotations.
                    maxProperties: 1000
                    nullable: true
                    type: object
                  externalTrafficPolicy:
                    description: >-
                      Cluster, the default, or Local, with which the audit log has the clients' own
                      addresses.
                    enum:
                    - Cluster
                    - Local
                    type: string
                  loadBalancerSourceRanges:
                    description: The CIDR blocks that the load balancer admits. The default is everyone.
                    items:
                      maxLength: 262144
                      type: string
                    maxItems: 1000
                    nullable: true
                    type: array
                  type:
                    description: >-
                      ClusterIP, the default, NodePort or LoadBalancer. The last two expose only port
                      8200.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
                x-kubernetes-validations:
                - message: loadBalancerSourceRanges needs type LoadBalancer
                  rule: "!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges) == 0 || has(self.type) && self.type == 'LoadBalancer'"
                - message: externalTrafficPolicy needs type NodePort or LoadBalancer
                  rule: "!has(self.externalTrafficPolicy) || has(self.type) && self.type != 'ClusterIP'"
              snapshots:
                description: >-
                  Snapshots of Raft storage. The annotation vault-operator.deckhand/snapshot asks
                  for one whenever it changes.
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
                  proof:
                    description: >-
                      With this block, even an empty one, a Job restores the latest backup into a
                      server that reaches nothing, and checks it. The condition BackupProven has the
                      result.
                    nullable: true
                    properties:
                      maxAge:
                        description: >-
                          How long a proof counts, such as 36h or 10d. The default is 2d for a daily
                          schedule, 8d for a weekly one and 32d for a monthly one.
                        maxLength: 32
                        nullable: true
                        type: string
                      resources:
                        description: >-
                          Requests and limits of the container that runs the server. The default is those
                          of the database's own.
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
                      schedule:
                        description: A CronJob's schedule, in UTC. Without it, proofs run only on request.
                        maxLength: 128
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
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
              storage:
                description: Where Vault keeps its data.
                nullable: true
                properties:
                  audit:
                    description: >-
                      A volume of its own for each pod's audit log. Adding or removing it replaces
                      the pods one by one.
                    nullable: true
                    properties:
                      mountPath:
                        description: Where Vault's container mounts it. Default /vault/audit.
                        maxLength: 262144
                        nullable: true
                        pattern: ^(/[^:]{1,255})?$
                        type: string
                      size:
                        description: The size of each volume. Default 10Gi. It can be raised but not lowered.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$
                        type: string
                      storageClassName:
                        description: The volumes' StorageClass. It cannot be changed.
                        maxLength: 262144
                        nullable: true
                        type: string
                    type: object
                  etcd:
                    description: Storage in etcd. The pods then have no volumes.
                    nullable: true
                    properties:
                      external:
                        description: An etcd that you run.
                        nullable: true
                        properties:
                          endpoints:
                            description: Its URLs, such as https://etcd.example.com:2379.
                            items:
                              maxLength: 262144
                              pattern: ^https?://[-.:\[\]A-Za-z0-9]{1,260}$
                              type: string
                            maxItems: 20
                            minItems: 1
                            type: array
                          path:
                            description: The prefix of Vault's keys. Default /vault/. It cannot be changed after init.
                            maxLength: 262144
                            nullable: true
                            pattern: ^[-_./A-Za-z0-9]{0,200}$
                            type: string
                          tlsSecret:
                            description: >-
                              Holds etcd-client.crt, etcd-client.key and etcd-client-ca.crt, or tls.crt,
                              tls.key and ca.crt.
                            maxLength: 262144
                            nullable: true
                            pattern: ^[-.a-z0-9]{0,253}$
                            type: string
                        required:
                        - endpoints
                        type: object
                      managed:
                        description: An EtcdCluster NAME-etcd, which db-inspector must serve. This is the default.
                        nullable: true
                        properties:
                          repository:
                            description: etcd's image without its tag. Default db-inspector's.
                            maxLength: 262144
                            nullable: true
                            type: string
                          size:
                            description: The number of members. Default 3.
                            format: uint32
                            maximum: 7.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                          storageClassName:
                            description: The volumes' StorageClass.
                            maxLength: 262144
                            nullable: true
                            type: string
                          version:
                            description: etcd's version. Default db-inspector's.
                            maxLength: 262144
                            nullable: true
                            type: string
                          volumeSize:
                            description: The size of each member's volume. Default 10Gi.
                            maxLength: 262144
                            nullable: true
                            pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$
                            type: string
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set managed or external, not both
                      rule: "!(has(self.managed) && has(self.external))"
                  raft:
                    description: Vault's own replicated storage, on one volume for each pod. This is the default.
                    nullable: true
                    properties:
                      performanceMultiplier:
                        description: >-
                          Scales Raft's timeouts. Default 1, the fastest failover. Raise it on slow
                          machines or networks.
                        format: int32
                        maximum: 10.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      size:
                        description: The size of each volume. Default 10Gi. It can be raised but not lowered.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$
                        type: string
                      storageClassName:
                        description: The volumes' StorageClass. It cannot be changed.
                        maxLength: 262144
                        nullable: true
                        type: string
                      whenDeleted:
                        description: >-
                          Retain, the default, or Delete, with which the volumes, the keys and the CA go
                          when the resource does.
                        enum:
                        - Retain
                        - Delete
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set raft or etcd, not both
                  rule: "!(has(self.raft) && has(self.etcd))"
                - message: the kind of storage cannot be changed
                  rule: "!(has(oldSelf.raft) && has(self.etcd) || has(oldSelf.etcd) && has(self.raft))"
              tls:
                description: Another spelling of TLS.
                nullable: true
                properties:
                  alsoPlainHTTP:
                    description: >-
                      Has the pods also serve plain HTTP on port 8210, for a Service of yours, while
                      clients move to TLS. A change replaces the pods one by one.
                    nullable: true
                    type: boolean
                  generated:
                    description: Settings of generated certificates.
                    nullable: true
                    properties:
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
                  servingCert:
                    description: If true, serving-cert issues the certificate, into the Secret NAME-serving-cert.
                    nullable: true
                    type: boolean
                  static:
                    description: Certificates of your own. The operator never writes to these Secrets.
                    nullable: true
                    properties:
                      clientSecret:
                        description: >-
                          Holds the CA as vault-client-ca.crt or ca.crt. Leave it out if serverSecret has
                          ca.crt, as cert-manager's does.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                      serverSecret:
                        description: >-
                          Holds server.crt and server.key, or tls.crt and tls.key. The certificate must
                          cover NAME.NAMESPACE.svc.
                        maxLength: 262144
                        nullable: true
                        pattern: ^[-.a-z0-9]{0,253}$
                        type: string
                    type: object
                type: object
              ui:
                description: Whether Vault serves its web UI at /ui. A change replaces the pods one by one.
                nullable: true
                type: boolean
              unseal:
                description: >-
                  With this block, even an empty one, the operator initialises and unseals Vault
                  and keeps its keys in a Secret.
                nullable: true
                properties:
                  escrow:
                    description: >-
                      Stores the root token and recovery keys only encrypted, and puts the encrypted
                      keys beside each snapshot.
                    nullable: true
                    properties:
                      recipients:
                        description: >-
                          Public keys as age-keygen prints them, at most 16. The private key of any one
                          of them decrypts.
                        items:
                          maxLength: 262144
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                    required:
                    - recipients
                    type: object
                  keysSecret:
                    description: >-
                      The Secret with the keys. Default NAME-unseal-keys. Whoever can read it owns
                      the Vault.
                    maxLength: 262144
                    nullable: true
                    pattern: ^[-.a-z0-9]{0,253}$
                    type: string
                  mode:
                    description: Auto, the default, or Manual, which leaves init and unseal to you.
                    enum:
                    - Auto
                    - Manual
                    type: string
                  rootToken:
                    description: >-
                      Unset, a root token from init or from the order root-token is revoked after 24
                      hours. Keep leaves it, and Revoke ends any but an ordered one once the operator's
                      own login works.
                    enum:
                    - Keep
                    - Revoke
                    type: string
                  seal:
                    description: >-
                      A seal with which Vault unseals itself. Adding or disabling it after init takes
                      the order migrate-seal.
                    nullable: true
                    properties:
                      config:
                        additionalProperties:
                          maxLength: 262144
                          type: string
                        description: The stanza's settings. Credentials belong in pod.env.
                        maxProperties: 1000
                        nullable: true
                        type: object
                      disabled:
                        description: >-
                          If true, Vault is to use Shamir keys, and needs this seal only to migrate from
                          it.
                        nullable: true
                        type: boolean
                      type:
                        description: Such as transit or awskms.
                        maxLength: 262144
                        pattern: ^[a-z][a-z0-9]{0,31}$
                        type: string
                    required:
                    - type
                    type: object
                  shares:
                    description: >-
                      The number of unseal or recovery keys. Default 5. It applies at init, and at
                      the order rekey.
                    format: int32
                    maximum: 255.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  threshold:
                    description: >-
                      How many of them it takes. Default 3, or all if there are fewer. It applies at
                      init, and at the order rekey.
                    format: int32
                    maximum: 255.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: threshold must not exceed shares
                  rule: "!has(self.threshold) || self.threshold <= (has(self.shares) ? self.shares : 5)"
                - message: threshold must be at least 2 when there are several shares
                  rule: "!has(self.threshold) || self.threshold > 1 || has(self.shares) && self.shares == 1"
              upgrade:
                description: What a change of version may do.
                nullable: true
                properties:
                  allowDowngrade:
                    description: >-
                      Lets a lower minor version open data that a higher one has led. Vault does not
                      promise that it can.
                    nullable: true
                    type: boolean
                  snapshotBefore:
                    description: >-
                      Whether a new image, a rekey and a seal migration wait for a snapshot. Default
                      true with spec.snapshots.
                    nullable: true
                    type: boolean
                type: object
              version:
                description: >-
                  The image's tag, 1.19 or later. Unset, a new Vault gets the operator's default
                  and keeps it.
                maxLength: 262144
                nullable: true
                type: string
            type: object
            x-kubernetes-validations:
            - message: set only one of TLS, tls
              rule: "(has(self.TLS) ? 1 : 0) + (has(self.tls) ? 1 : 0) <= 1"
            - message: set only one of baseImage, baseimage
              rule: "(has(self.baseImage) ? 1 : 0) + (has(self.baseimage) ? 1 : 0) <= 1"
            - message: set only one of configMapName, configmapName, configmapname
              rule: "(has(self.configMapName) ? 1 : 0) + (has(self.configmapName) ? 1 : 0) + (has(self.configmapname) ? 1 : 0) <= 1"
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw.
            nullable: true
            properties:
              clientPort:
                description: Its port.
                format: int32
                nullable: true
                type: integer
              clusterID:
                description: Vault's own ID of the cluster.
                nullable: true
                type: string
              conditions:
                description: >-
                  Ready, Initialized, TLSReady, KeysValid, KeysEscrowed, Degraded, Configured,
                  Imported, PlainHTTP, BackupFailed, BackupProven, LoginOutdated, Monitored, Exposed,
                  BundlePublished, Recovering, DataBehind, ServerRefusing, OrderIgnored,
                  Reconciling and Stalled.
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
              configuration:
                description: What has been made of spec.configuration.
                items:
                  description: What the operator may do with an item once it is no longer named.
                  properties:
                    created:
                      description: Whether the operator created it.
                      type: boolean
                    deletable:
                      description: Whether deleting it is allowed.
                      type: boolean
                    digest:
                      description: >-
                        What an earlier version of the operator wrote, until that is in the record
                        inside Vault.
                      nullable: true
                      type: string
                    path:
                      description: Its path in Vault's API.
                      type: string
                  required:
                  - created
                  - deletable
                  - path
                  type: object
                type: array
              image:
                description: The image that new pods get.
                nullable: true
                type: string
              import:
                description: >-
                  How far spec.importFrom has come. The condition Imported says what is in the
                  way.
                nullable: true
                properties:
                  oldMembers:
                    description: The source's members that are still in Raft.
                    items:
                      type: string
                    nullable: true
                    type: array
                  outageSeconds:
                    description: "From file or etcd: the time from when the source was found stopped until a pod was active."
                    format: int64
                    nullable: true
                    type: integer
                  phase:
                    description: "From Raft: Checking, Syncing, Following, CuttingOver and Done, or Leaving once the resource is deleted. From file or etcd: Checking, Checked, Copying, Finishing and Done."
                    enum:
                    - Checking
                    - Syncing
                    - Following
                    - CuttingOver
                    - Leaving
                    - Checked
                    - Copying
                    - Finishing
                    - Done
                    type: string
                  snapshot:
                    description: The snapshot from before the first pod joined, a file on the claim NAME-import.
                    nullable: true
                    type: string
                  source:
                    description: The source's product and version.
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              initialized:
                description: Whether Vault has been initialised.
                nullable: true
                type: boolean
              observedGeneration:
                default: -1
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                description: Running once the pods have been asked for. Health is in the conditions.
                nullable: true
                type: string
              proof:
                description: The last snapshot that passed its proof, and what has gone wrong since.
                nullable: true
                properties:
                  failure:
                    description: What has gone wrong since.
                    nullable: true
                    type: string
                  file:
                    description: The name of the last backup that passed.
                    nullable: true
                    type: string
                  request:
                    description: The last request for which a Job was made.
                    nullable: true
                    type: string
                  since:
                    description: When the schedule began.
                    format: date-time
                    nullable: true
                    type: string
                  summary:
                    description: What was found in it.
                    nullable: true
                    type: string
                  time:
                    description: When it passed.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              raft:
                description: Raft's membership, while the operator can log in to read it.
                nullable: true
                properties:
                  failureTolerance:
                    description: How many more of them may fail.
                    format: int32
                    type: integer
                  voters:
                    description: The pods that vote.
                    items:
                      type: string
                    type: array
                required:
                - failureTolerance
                - voters
                type: object
              recoveryToken:
                description: >-
                  What a VaultRestore and the orders recover-from, rekey, migrate-seal and
                  root-token must name. Each one changes it, so that none runs twice.
                nullable: true
                type: string
              replicas:
                description: The number of pods.
                format: int32
                nullable: true
                type: integer
              rootTokenExpires:
                description: When the root token in the key Secret is revoked.
                format: date-time
                nullable: true
                type: string
              selector:
                description: The label selector of the pods.
                nullable: true
                type: string
              serviceName:
                description: The Service for clients.
                nullable: true
                type: string
              snapshots:
                description: The last snapshot, and what has gone wrong since.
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
              state:
                description: What the operator is doing or is stopped by, in one word.
                nullable: true
                type: string
              storage:
                description: raft, etcd or external-etcd.
                nullable: true
                type: string
              tls:
                description: The server certificate.
                nullable: true
                properties:
                  notAfter:
                    description: When it ends or, if that is sooner, when one ends that a pod still serves.
                    format: date-time
                    type: string
                required:
                - notAfter
                type: object
              updatedNodes:
                description: The pods that answer and run the wanted image.
                items:
                  type: string
                nullable: true
                type: array
              vaultStatus:
                description: The pods by their state.
                nullable: true
                properties:
                  active:
                    description: The pod that leads, or an empty string.
                    nullable: true
                    type: string
                  sealed:
                    description: The pods that are sealed or not initialised.
                    items:
                      type: string
                    nullable: true
                    type: array
                  standby:
                    description: The other unsealed pods.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
            type: object
        title: VaultService
        type: object
        x-kubernetes-validations:
        - message: >-
            metadata.name must start with a letter and have at most 52 letters, digits and
            dashes
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.nodes
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vaultrestores.vault.security.coreos.com
spec:
  group: vault.security.coreos.com
  names:
    kind: VaultRestore
    plural: vaultrestores
    singular: vaultrestore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.vaultService
      name: Vault
      type: string
    - jsonPath: .spec.snapshot.file
      name: Snapshot
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An order to replace a Vault's data with a snapshot
        properties:
          spec:
            description: An order to replace all of a Vault's data with a snapshot. It runs at most once.
            properties:
              force:
                description: >-
                  Takes a snapshot that was made with other keys. The Vault's own data is
                  snapshotted first.
                nullable: true
                type: boolean
              keysSecret:
                description: "With force: a copy of the key Secret that goes with the snapshot."
                maxLength: 262144
                nullable: true
                pattern: ^[-.a-z0-9]{1,253}$
                type: string
              snapshot:
                description: The snapshot, and where it is.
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
              token:
                description: Its status.recoveryToken.
                maxLength: 64
                type: string
              vaultService:
                description: The VaultService, in this namespace.
                maxLength: 262144
                pattern: ^[-a-z0-9]{1,52}$
                type: string
            required:
            - snapshot
            - token
            - vaultService
            type: object
            x-kubernetes-validations:
            - message: "a VaultRestore cannot be changed: make another"
              rule: self == oldSelf
            - message: force and keysSecret go together
              rule: (has(self.force) && self.force) == has(self.keysSecret)
          status:
            default:
              observedGeneration: -1
            description: How far the restore has got.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling and Stalled.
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
              failure:
                description: Why it has failed.
                nullable: true
                type: string
              file:
                description: The snapshot that "latest" stood for, once it has been fetched.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                description: >-
                  Accepted once the token is spent, Running once the Job is made, then Completed
                  or Failed.
                enum:
                - Accepted
                - Running
                - Completed
                - Failed
                type: string
            type: object
        required:
        - spec
        title: VaultRestore
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 letters, digits and dashes
          rule: self.metadata.name.matches('^[-a-z0-9]{1,63}$')
    served: true
    storage: true
    subresources:
      status: {}
