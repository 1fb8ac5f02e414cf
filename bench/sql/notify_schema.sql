-- The usual home-made event table, indexed for the same three feeds as Feedgate's.
create table events (
  id uuid primary key,
  organization text collate "C" not null,
  user_id text collate "C",
  group_id text collate "C",
  category text not null,
  event text collate "C" not null,
  subject text,
  envelope text not null
);
create index on events (organization, id);
create index on events (group_id, id) where group_id is not null;
create index on events (user_id, id) where user_id is not null;

-- A UUIDv7 with a sub-millisecond fraction, made inside the INSERT: this design's best case.
create function new_id() returns uuid language plpgsql as $$
declare
  tick bigint := (extract(epoch from clock_timestamp()) * 4096000)::bigint;
begin
  return encode(
    int8send(((tick >> 12) << 16) | 28672 | (tick & 4095)) || substr(uuid_send(gen_random_uuid()), 9),
    'hex'
  )::uuid;
end $$;
