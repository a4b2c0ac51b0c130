"""A simulator of micro battles: arrays that training steps directly, and a TorchCraft server on top of them."""
