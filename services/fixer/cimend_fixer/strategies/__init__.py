"""Ways to change the code. None is trusted: the guard and the checks judge what each one leaves."""
