# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # How long a Service's certificate lasts. It is renewed after two thirds of that.
  certLifetime: 730d
  # For new CAs and for Services that name none: rsa-2048, rsa-3072, rsa-4096, ecdsa-p256 or ecdsa-p384.
  keyType: rsa-2048
  # Domains under which a Service may ask for more names, such as "{namespace}.apps.example.com".
  allowedDnsSuffixes: []
  # How many certificates that still work are replaced in a second.
  reissueRate: 10

  # managed: the operator makes and rotates the CA. external: it only reads yours.
  caMode: managed
  # Where the CA and its bundle are kept. The namespace must exist; empty means the release's.
  caNamespace: ""
  caSecret: signing-key
  caConfigmap: signing-cabundle
  # How long a new CA lasts. It is rotated after half of that.
  caLifetime: 790d
  # How long pods get to load a new bundle or certificate before a rotation goes on.
  caPropagationDelay: 10m
  # How long objects that cannot be written hold up a rotation.
  caPropagationTimeout: 1h
  # The common name of a CA that is lost for good, as consent to make a new one.
  replaceLostCa: ""

  # The kinds that get the bundle when annotated; `secrets` is the fifth. RBAC follows this list.
  injectInto: [configmaps, webhooks, crds, apiservices]
  # Keeps a ConfigMap of this name, with the bundle, in every namespace. OpenShift's is openshift-service-ca.crt.
  publishConfigmap: ""
