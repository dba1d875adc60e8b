-- One row is a Capacity Block's share of the hours that name no block, in an interval of the month.

select s.* from month m join block_shares s on s.billing_period = m.billing_period
