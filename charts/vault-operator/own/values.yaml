# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # Where Vaults may publish their CA bundles, as FROM/TO: the Vault's namespace, and the one that gets the ConfigMap.
  # Either may be *, as in vault/*. Empty allows only a Vault's own namespace.
  caBundleNamespaces: []
  # The Gateways that a Vault's route may name, as NAMESPACE/NAME. Either may be *. Empty allows no route.
  allowedGateways: []

# One replica leads. The second takes over when the leader's node fails along with a database's.
replicas: 2
