-- One row is a GPU model, with the part of the team's measured time on it that was busy in the 30 days that end with $today.

select gpu_model, sum(busy_gpu_hours) / sum(busy_gpu_hours + idle_gpu_hours) as busy_share
from resource_days
where team = $team and day > to_timestamp_seconds(to_unixtime($today) - days(30)) and day <= $today
group by 1
having sum(busy_gpu_hours + idle_gpu_hours) > 0
