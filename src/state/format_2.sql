-- The changes from format version 1 to 2.

-- A checksum of facts, so that damage is an error and never another amount. The program fills it in.
alter table closings add column checksum text not null default '';
alter table approvals add column checksum text not null default '';

-- Every source that has been read. is_current says whether the last run's settings had it.
create table sources (
    kind text not null,
    name text not null,
    is_current integer not null default true,
    last_attempt_at integer,
    last_error text,
    failing_since integer,
    primary key (kind, name)
) strict;

-- The newest record of each payer or cluster in a source. part is empty for records that name neither, and NULL for
-- what format 1 knew of the source as a whole.
create table source_parts (
    kind text not null,
    name text not null,
    part text,
    newest_at integer not null,
    unique (kind, name, part)
) strict;

create temporary view known_sources as
select replace(marks.key, ' sources', '') as kind, known.key as name, known.value as newest_at
from marks, json_each(marks.value) known
where marks.key in ('bill sources', 'telemetry sources');

insert into sources (kind, name) select kind, name from known_sources;
insert into source_parts select kind, name, null, newest_at from known_sources where newest_at <= unixepoch() + 86400;
drop view known_sources;
delete from marks where key in ('bill sources', 'telemetry sources');

-- NULL on a silence from before this was recorded.
alter table silences add column person text;
