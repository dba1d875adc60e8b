-- For each payer, the ledger's billed cost is exactly the total that was taken from the files as they were read.

select payer_id, sum(read) as in_files, sum(booked) as in_ledger, sum(booked - read) as difference
from (
    select payer_id, billed_cost as read, 0::decimal(28, 12) as booked from bills
    union all
    select payer_id, 0::decimal(28, 12), coalesce(billed_cost, 0) from ledger
)
group by payer_id
having sum(booked - read) <> 0
