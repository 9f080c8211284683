# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings: {}

# One replica leads. The second takes over when the leader's node fails along with a database's.
replicas: 2
