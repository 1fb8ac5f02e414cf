-- Tenants, their clients and catalogues, and the journal through which every node hears of changes.

-- The keys for tokens and for secrets at rest, each encrypted with the master key.
create table feedgate.keyring (
  single boolean primary key default true check (single),
  token_key bytea not null,
  secrets_key bytea not null
);

create table feedgate.organizations (
  id text collate "C" primary key,
  issuer jsonb,
  erased_at timestamptz,
  created_at timestamptz not null default now()
);
create unique index organizations_issuer
  on feedgate.organizations ((issuer ->> 'issuer'), (issuer ->> 'audience'));

create table feedgate.event_types (
  organization text collate "C" not null references feedgate.organizations,
  name text collate "C" not null,
  category text not null,
  scopes text[] not null,
  description text,
  example text,
  primary key (organization, name)
);

create type feedgate.envelope_format as enum ('v1', 'partner');

create table feedgate.clients (
  id uuid primary key,
  organization text collate "C" not null references feedgate.organizations,
  name text not null,
  secret_hash bytea not null,
  scopes text[] not null,
  -- For these two, null is no limit and an empty array is nothing.
  groups text[],
  devices text[],
  envelope feedgate.envelope_format not null,
  suspended boolean not null default false,
  -- Null is the default for the client's scopes.
  rate_limit text
);
create index clients_organization on feedgate.clients (organization, id);

create table feedgate.revocations (
  organization text collate "C" not null references feedgate.organizations,
  user_id text collate "C" not null,
  -- Feedgate's own tokens carry the journal's position at their issue; those below this are void.
  before_change bigint not null,
  -- The issuer's tokens with an earlier `iat` are void.
  before_time timestamptz not null,
  primary key (organization, user_id)
);

-- Losing these counters in a crash only forgives some requests, so they skip the WAL.
create unlogged table feedgate.rate_windows (
  subject uuid not null,
  seconds integer not null,
  ends_at timestamptz not null,
  used bigint not null,
  primary key (subject, seconds)
);

create table feedgate.idempotent_requests (
  key uuid primary key,
  fingerprint uuid not null,
  status smallint,
  -- Encrypted: a reply may hold a secret.
  reply bytea,
  created_at timestamptz not null default now()
);
create index idempotent_requests_age on feedgate.idempotent_requests (created_at);

-- Positions are gapless and in commit order, so a node can tell that it missed none.
create table feedgate.journal_head (
  single boolean primary key default true check (single),
  position bigint not null
);
insert into feedgate.journal_head values (true, 0);

create table feedgate.journal (
  position bigint primary key,
  kind text not null,
  organization text not null,
  key text not null,
  at timestamptz not null default now()
);

-- Arguments: the kind of change, then the columns that hold the organization and the key.
-- Its triggers are deferred, so the head is locked last and only for the commit itself.
create function feedgate.note_change() returns trigger language plpgsql as $$
declare
  changed jsonb := to_jsonb(coalesce(new, old));
begin
  with head as (update feedgate.journal_head set position = position + 1 returning position)
  insert into feedgate.journal (position, kind, organization, key)
  select position, tg_argv[0], changed ->> tg_argv[1], changed ->> tg_argv[2] from head;
  perform pg_notify('feedgate', '');
  return null;
end $$;

create constraint trigger note_change after insert or update of issuer on feedgate.organizations
  initially deferred for each row execute function feedgate.note_change('organization', 'id', 'id');
create constraint trigger note_erasure after update of erased_at on feedgate.organizations
  initially deferred for each row execute function feedgate.note_change('erasure', 'id', 'id');
create constraint trigger note_change after insert or update or delete on feedgate.event_types
  initially deferred for each row
  execute function feedgate.note_change('organization', 'organization', 'organization');
create constraint trigger note_change after insert or update or delete on feedgate.clients
  initially deferred for each row execute function feedgate.note_change('client', 'organization', 'id');
create constraint trigger note_change after insert or update or delete on feedgate.revocations
  initially deferred for each row
  execute function feedgate.note_change('revocation', 'organization', 'user_id');
