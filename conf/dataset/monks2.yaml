name: monks2
