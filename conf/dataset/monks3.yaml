name: monks3
