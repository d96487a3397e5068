# An environment with a tool of your own, named as file.py:function, relative to this file.
tools:
  seek: {}
  own_tool.py:difference: {size: 256, threshold: 40}
