"""`make faults`: inject faults under a numbered workload, drain the queues and check invariants.

`contract` and `workload` define the expected output, and import nothing from the product.
"""
