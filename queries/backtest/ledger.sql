-- One row is a row of ledger before the replayed moment.

select * from published_ledger where period_start < $until
