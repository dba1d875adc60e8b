-- For each payer, the ledger's billed cost is exactly the total that was taken from the files as they were read.

select payer_id, sum(in_files) as in_files, sum(in_ledger) as in_ledger, sum(in_ledger - in_files) as difference
from (
    select payer_id, billed_cost as in_files, 0::decimal(28, 12) as in_ledger from bills
    union all
    select payer_id, 0::decimal(28, 12), coalesce(billed_cost, 0) from ledger
)
group by payer_id
having sum(in_ledger - in_files) <> 0
