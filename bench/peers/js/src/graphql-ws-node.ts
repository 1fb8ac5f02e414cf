import { createServer } from 'node:http';
import { useServer } from 'graphql-ws/use/ws';
import { WebSocketServer } from 'ws';
import { bearer, host, port } from './contract.js';
import { executeHttp, wsOptions } from './executor.js';

const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  if (request.headers.authorization !== bearer) return void response.writeHead(401).end();
  const chunks: Buffer[] = [];
  request.on('data', (chunk: Buffer) => chunks.push(chunk));
  request.on('end', () => {
    executeHttp(Buffer.concat(chunks).toString()).then(
      (result) =>
        response.setHeader('content-type', 'application/json').end(JSON.stringify(result)),
      (error: unknown) => response.writeHead(400).end(String(error)),
    );
  });
});

useServer(wsOptions, new WebSocketServer({ server, path: '/graphql', perMessageDeflate: false }));
server.listen(port, host, () => console.log('listening'));
