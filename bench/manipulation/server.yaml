# One process steps all four lanes, since a second would cost more processor time than it saves.
workers: 1
