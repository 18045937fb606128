import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import { VERSION } from '../config/version.js';
import { namedSchemas } from './api-docs.js';

/** Serves /openapi.json and /docs. The document is built when it is first asked for. */
export function serveOpenApi(app: INestApplication): void {
  const base = new DocumentBuilder()
    .setTitle('order-once')
    .setDescription(
      'One intent makes one order. Give each intent an Idempotency-Key, and repeat the request ' +
        'under that key until it gets an answer that is not retryable.',
    )
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', bearerFormat: 'API key, or order token' })
    .addGlobalParameters({
      name: 'X-Request-Id',
      in: 'header',
      description: 'Echoed and logged, if it is up to 128 letters, digits and `_.:/+=@-`.',
      schema: { type: 'string' },
    })
    .build();

  const build = (): OpenAPIObject => {
    const document = SwaggerModule.createDocument(app, base, {
      operationIdFactory: (_controller, method) => method,
    });
    Object.assign(document.components?.schemas ?? {}, namedSchemas);
    return document;
  };
  SwaggerModule.setup('docs', app, build, {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    customSiteTitle: 'order-once',
    // By default the page sends the document's address to a third party's validator.
    swaggerOptions: { validatorUrl: null },
  });
}
