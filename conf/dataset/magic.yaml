name: magic
