"""Commands that import eval results and draw conclusions from them."""
