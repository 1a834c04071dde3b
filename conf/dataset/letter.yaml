name: letter
