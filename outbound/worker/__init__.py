"""The dispatcher's event loop.

A `Worker` has one `Runner` for each `Queue` or `DatabaseTask`. It polls a runner when a
PostgreSQL notification names it, when one of its sends finishes, and at a fixed interval.

poll          one call of `Runner.run_once`: record finished sends, then claim and start more
claim         a transaction that marks due jobs with a token and a lease, before any is sent
lease         the time for which a claim is valid; after it, recovery takes over the job
concurrency   the maximum number of a queue's sends that run at once
prefetch      claiming more jobs than `concurrency`, so that sends continue during a poll
"""
