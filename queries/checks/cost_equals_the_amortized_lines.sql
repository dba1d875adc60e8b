-- For each payer, the ledger's cost is exactly that of the amortized lines before they were divided up.

select payer_id, sum(amortized) as in_lines, sum(booked) as in_ledger, sum(booked - amortized) as difference
from (
    select payer_id, cost as amortized, 0::decimal(28, 12) as booked from amortized_lines
    union all
    select payer_id, 0::decimal(28, 12), coalesce(cost, 0) from ledger
)
group by payer_id
having sum(booked - amortized) <> 0 or count(amortized) < count(*)
