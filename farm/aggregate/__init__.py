"""Bests, defaults and tables, as pure functions of the store's DataFrames.

`series` has a row for each kernel revision, problem and device model, and is indexed by its id.
`measurements` is append-only, and its `id` rises with time. A job is a series and a configuration.
"""
