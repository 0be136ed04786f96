# A second worker costs more processor time than it saves on such quick environments.
workers: 1
