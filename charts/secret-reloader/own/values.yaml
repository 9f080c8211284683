# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings: {}
