-- Which users are members of which groups. A user token that names no groups follows this table.
--
-- Every change is a row of `staged_members`, whether the gateway or an application makes it. As with
-- `feedgate.publish` in migration 0005, triggers do the rest:
--
--   1. check_grant_*   refuses a caller who was not granted the function;
--   2. store_members   checks the ids, and changes `members`;
--   3. note_members    runs at commit, and writes the journal.

create table feedgate.members (
  organization text collate "C" not null references feedgate.organizations,
  group_id text collate "C" not null,
  user_id text collate "C" not null,
  -- The log's head when the user was added. An open subscription gains the group from here.
  added_after uuid not null,
  primary key (organization, group_id, user_id)
);
create index members_user on feedgate.members (organization, user_id, group_id);

-- A row lives only from the call to the commit.
create unlogged table feedgate.staged_members (
  organization text,
  group_id text,
  user_ids text[],
  is_adding boolean not null,
  -- Those of `user_ids` for whom anything has changed.
  changed_ids text[]
);
grant insert on feedgate.staged_members to public;

create function feedgate.add_member(organization text, group_id text, user_id text) returns void language plpgsql
security invoker set search_path = pg_catalog, pg_temp as $$
begin
  insert into feedgate.staged_members values (organization, group_id, array[user_id], true);
end $$;

create function feedgate.remove_member(organization text, group_id text, user_id text) returns void language plpgsql
security invoker set search_path = pg_catalog, pg_temp as $$
begin
  insert into feedgate.staged_members values (organization, group_id, array[user_id], false);
end $$;

-- They can name any organization.
revoke all on function feedgate.add_member, feedgate.remove_member from public;

create function feedgate.is_valid_id(id text) returns boolean language sql immutable
return (octet_length(id) between 1 and 255 and id !~ '[\x01-\x1f\x7f-\x9f]') is true;

create function feedgate.store_members() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
  max_groups_per_member constant int := 1000;
  rule constant text := 'must have 1 to 255 bytes, and no control characters';
  head uuid;
  added_ids text[];
begin
  if tg_table_schema <> 'feedgate' then
    raise insufficient_privilege using message = 'permission denied for function store_members';
  end if;
  case
    when not exists (select from feedgate.organizations o where o.id = new.organization) then
      raise invalid_parameter_value using message = 'organization: does not exist';
    when not feedgate.is_valid_id(new.group_id) then
      raise invalid_parameter_value using message = 'group_id: ' || rule;
    when exists (select from unnest(new.user_ids) id where not feedgate.is_valid_id(id)) then
      raise invalid_parameter_value using message = 'user_id: ' || rule;
    else
  end case;

  -- Both calls start by making sure that each row exists and is locked. So even a call that changes nothing
  -- holds back an opposite call until it commits. Above READ COMMITTED, it fails on a row that it cannot see.
  -- The order keeps two calls with the same users from deadlocking.
  head := feedgate.head();
  with added as (
    insert into feedgate.members
    select new.organization, new.group_id, id, head from (select distinct unnest(new.user_ids)) given (id) order by id
    on conflict (organization, group_id, user_id) do update set added_after = head where false
    returning user_id)
  select coalesce(array_agg(user_id), '{}') into added_ids from added;

  if not new.is_adding then
    with removed as (
      delete from feedgate.members m
      where m.organization = new.organization and m.group_id = new.group_id and m.user_id = any(new.user_ids)
      returning m.user_id)
    select array_agg(user_id) into new.changed_ids from removed where user_id <> all(added_ids);
    return new;
  end if;

  new.changed_ids := added_ids;
  if exists (
    select from unnest(new.changed_ids) id
    where (select count(*) from feedgate.members m where m.organization = new.organization and m.user_id = id collate "C")
          > max_groups_per_member)
  then
    raise program_limit_exceeded using message = 'user_id: a user may be a member of at most 1,000 groups';
  end if;
  return new;
end $$;

-- The first call in a transaction writes the journal for all of its changes, and the later calls find their
-- rows gone. A transaction that changes very many of an organization's users names none of them, and each node
-- then reads again the groups of all that organization's connected users.
create function feedgate.note_members() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
  max_named_users constant int := 1000;
begin
  if tg_table_schema <> 'feedgate' then
    raise insufficient_privilege using message = 'permission denied for function note_members';
  end if;
  if not exists (select from feedgate.staged_members where ctid = new.ctid) then
    return null;
  end if;
  -- A transaction sees only its own rows of this table, because every other one deletes its rows as it commits.
  with taken as (
    delete from feedgate.staged_members returning organization, changed_ids
  ), users as (
    select distinct organization, unnest(changed_ids) as user_id from taken
  ), changes as (
    select distinct organization,
           case when count(*) over (partition by organization) > max_named_users then '' else user_id end as key
    from users
  ), head as (
    update feedgate.journal_head set position = position + (select count(*) from changes)
    where exists (select from changes) returning position
  )
  insert into feedgate.journal (position, kind, organization, key)
  select position + 1 - row_number() over (), 'member', organization, key from head, changes;
  if found then
    perform pg_notify('feedgate', '');
  end if;
  return null;
end $$;

create trigger check_grant_to_add before insert on feedgate.staged_members
  for each row when (new.is_adding) execute function feedgate.check_producer('add_member');
create trigger check_grant_to_remove before insert on feedgate.staged_members
  for each row when (new.is_adding is not true) execute function feedgate.check_producer('remove_member');
create trigger store_members before insert on feedgate.staged_members
  for each row execute function feedgate.store_members();
create constraint trigger note_members after insert on feedgate.staged_members
  initially deferred for each row execute function feedgate.note_members();
alter table feedgate.staged_members
  enable always trigger check_grant_to_add,
  enable always trigger check_grant_to_remove,
  enable always trigger store_members,
  enable always trigger note_members;
