-- Those forecasts, for people.

select
    concat(
        case horizon
            when 'month' then to_char(starts_at, '%Y-%m')
            when 'quarter' then concat(to_char(starts_at, '%Y'), '-Q', date_part('quarter', starts_at)::int)
            else to_char(starts_at, '%Y')
        end,
        case when counted_from > starts_at then to_char(counted_from, ', from %-d %b') end
    ) as period,
    coalesce(team, 'the company') as team,
    spent as "so far", forecast, low, high, gpu_forecast as "of it GPUs", committed as "committed ahead", approved as "approved ahead"
from chosen
