# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # The kinds of database to serve. Leave one out while another operator serves it.
  databases: [arangodb, etcd]
  # How long a member may be down, while the others have a quorum, before it is replaced.
  memberFailureTimeout: 5m
  # How long an action may take before it is reported as stalled, and a new member to join before it is given up.
  actionTimeout: 15m
  # The version of a new EtcdCluster that names none. Empty means the operator's default.
  defaultEtcdVersion: ""
  # An etcd member is defragmented when its file is larger than this and over half unused.
  etcdDefragmentAboveMib: 100
  # Watch nodes, to notice a cordon. With `namespaces`, false leaves no need for a ClusterRole.
  watchNodes: true
