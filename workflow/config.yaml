# An example to copy. Paths are relative to the folder that Snakemake is started in.
layers: [rna.csv, protein.csv]
output: results
# Any options of `cotempo dcaf`, as on a command line or as a list of words.
options: --periods 20,28 --repeats 50
shards: 8
# The program, if it is not on the nodes' PATH.
cotempo: cotempo
