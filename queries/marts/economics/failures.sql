-- One row is an attempt that was cut short and lost work.

select * from attempt_losses where cost > 0
