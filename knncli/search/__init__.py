"""Step 3: exact nearest neighbours, on arrays alone.

Every strategy filters, then refines. The filter computes a cheap lower bound of each distance and
discards a row only when that bound exceeds a distance already measured for k other rows. The few
survivors are measured by direct float64 differences, so all strategies return the same answer.
`index.Index` is the way in, and `plan` picks the strategy.
"""
