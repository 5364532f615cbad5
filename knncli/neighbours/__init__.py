"""Exact nearest neighbours, on arrays alone.

Every algorithm filters, then refines. The filter computes a cheap lower bound of each distance and
discards a row only when that bound exceeds a distance already measured for k other rows. The few
survivors are measured by direct float64 differences, so all algorithms return the same answer.

From the top:

    index, results                      the way in, and its results
    duplicates, rare_levels             rows that can be searched as one point
    engine                              keeps a plan, and runs it on blocks of queries in parallel
    plan, scan_plan, costs, trial       pick an algorithm
    algorithm, pairs                    what every algorithm offers and returns
    brute_force, str_tree, kd_tree      the algorithms that need no kernel
    flat, ivf, boxes, multi_index       the scans. All but the first keep rows in `cells`
    quantizer, balls                    the cells of IVF, and their bounds
    kernel, candidates                  a scan's filter, and its refinement
    gemm_kernel, sparse_kernel, integer_kernel, with precision and mismatches
"""
