-- Run by `npm run setup`, as the database's administrator. It can be run again.

create schema if not exists app;

create table if not exists app.members (
  user_id text primary key
);

create table if not exists app.documents (
  id text primary key,
  title text not null,
  author text not null,
  signed_by text,
  created_at timestamptz not null default clock_timestamp()
);

create table if not exists app.comments (
  id text primary key,
  document_id text not null references app.documents,
  author text not null,
  text text not null,
  created_at timestamptz not null default clock_timestamp()
);

-- The backend connects as this role.
do $$
begin
  if to_regrole('documents_app') is null then
    create role documents_app login;
  end if;
end $$;

grant usage on schema app to documents_app;
grant select, insert, update, delete on all tables in schema app to documents_app;

-- This is all that the backend needs from Feedgate's schema.
grant usage on schema feedgate to documents_app;
grant execute on function feedgate.publish, feedgate.add_member, feedgate.remove_member
  to documents_app;
