import type { INestApplication } from '@nestjs/common';
import { ApiProperty, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import type { ApiPropertyOptions, OpenAPIObject } from '@nestjs/swagger';
import { VERSION } from '../config/version.js';
import { declared } from '../input/field.js';
import { LAST_ORDER, namedSchemas } from './api-docs.js';

const PAGE_SCRIPT = `{
  document.head.insertAdjacentHTML('beforeend', '<meta name="viewport" content="width=device-width, initial-scale=1">');
  const send = window.fetch;
  let last = '${LAST_ORDER}';
  window.fetch = async (url, options) => {
    const response = await send(String(url).replace('/${LAST_ORDER}', '/' + last), options);
    last = response.headers.get('Location')?.split('/').at(-1) ?? last;
    return response;
  };
}`;

// Swagger UI's tables and summaries keep their desktop columns at any width.
const ON_A_PHONE = `@media (max-width: 640px) {
  .swagger-ui .wrapper, .swagger-ui .table-container, .swagger-ui .responses-inner { padding: 0 8px; }
  .swagger-ui .opblock-summary-path-description-wrapper { flex-wrap: wrap; }
  .swagger-ui .opblock .opblock-summary-description { flex-basis: 100%; }
  .swagger-ui .opblock-body :is(table, tbody, tr, td) { display: block; width: auto; max-width: none; }
  .swagger-ui .opblock-body thead, .swagger-ui .opblock-body td.response-col_links { display: none; }
  .swagger-ui .opblock-section-header { flex-wrap: wrap; }
}`;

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
    describeFields();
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
    swaggerOptions: { validatorUrl: null, tryItOutEnabled: true },
    customJsStr: PAGE_SCRIPT,
    customCss: ON_A_PHONE,
  });
}

function describeFields(): void {
  for (const [type, fields] of declared) {
    for (const { name, rule, required = false, personal: _, ...documented } of fields) {
      const options = { ...rule.schema, required, ...documented } as ApiPropertyOptions;
      if (rule.schema) ApiProperty(options)((type as () => void).prototype as object, name);
    }
  }
}
