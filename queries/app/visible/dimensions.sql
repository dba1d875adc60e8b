-- The dimensions' values of the ledger rows of $teams.

select d.* from dimensions d
left semi join (select billing_period, dimension_set_id from ledger where array_has($teams, team)) l
    on l.billing_period = d.billing_period and l.dimension_set_id = d.dimension_set_id
