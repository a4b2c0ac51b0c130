"""The code that an exported bot runs. It needs NumPy, ONNX Runtime and rlbot, and neither torch nor sparring.

Each export writes this package afresh, so make your own changes in bot.py.
"""
