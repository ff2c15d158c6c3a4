"""The automatic networks, in the order in which a fit uses the modules.

`estimators` and `table` take the user's table, and `training` runs the fit. `rows`, `words`,
`encoding` and `target` turn it into numbers. `additive` gives each column a curve. `problem`,
`views`, `metric` and `precise` learn what "near" means; `exact`, `linear` and `patches` solve for
weights; `members` makes the networks of a short table, and `spanning`, `local` and `long` those of
a long one; `choice` and `blend` join them. Then `logistic` and `odds` give probabilities, or
`uncertainty` and `intervals` the errors to expect.
"""
