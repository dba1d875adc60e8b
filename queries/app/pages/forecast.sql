-- One row is a forecast for the team $head, or without one for the company or for each of the viewer's teams.

select
    concat(
        case horizon
            when 'month' then to_char(starts_at, '%B')
            when 'quarter' then concat('Q', date_part('quarter', starts_at)::int)
            else to_char(starts_at, '%Y')
        end,
        case when counted_from > starts_at then to_char(counted_from, ', from %-d %b') end
    ) as period,
    team, spent as so_far, forecast, low, high
from team_forecasts
where $is_company and team is null or not $is_company and ($head = '' or team = $head)
order by ends_at, starts_at desc, team
