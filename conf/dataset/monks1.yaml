name: monks1
