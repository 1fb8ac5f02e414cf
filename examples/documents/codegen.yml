schema: generated/schema.graphql
documents:
  - server/*.graphql
  - web/*.graphql
generates:
  generated/graphql.ts:
    plugins:
      - typescript-operations
      - typed-document-node
    config:
      # Operations stay strings, which is what graphql-ws and fetch send.
      documentMode: string
      useTypeImports: true
      scalars:
        # The type that `feedgate types` printed. The path is relative to the generated file.
        Envelope: ./envelope#Envelope
        DateTime: string
        JSON: unknown
