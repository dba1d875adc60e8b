-- One row is a tag of a set that the ledger has had lately. A set's tags are repeated for each month.

select tag_set_id, key, value from tags where billing_period >= to_char($since, '%Y-%m')
