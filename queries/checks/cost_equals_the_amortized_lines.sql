-- For each payer, the ledger's cost is exactly that of the amortized lines before they were divided up.

select payer_id, sum(in_lines) as in_lines, sum(in_ledger) as in_ledger, sum(in_ledger - in_lines) as difference
from (
    select payer_id, cost as in_lines, 0::decimal(28, 12) as in_ledger from amortized_lines
    union all
    select payer_id, 0::decimal(28, 12), coalesce(cost, 0) from ledger
)
group by payer_id
having sum(in_ledger - in_lines) <> 0 or count(in_lines) < count(*)
