import { createRequire } from 'node:module';
import { Fault } from '../../contract/fault.ts';
import { isJsonObject, type JsonObject } from '../../contract/json.ts';
import { causeOf } from '../../contract/log.ts';
import { listAt, mapAt } from '../../workspace/params/tree.ts';
import { peek } from './references.ts';

/** The package has no types. */
interface Converter {
  convertObj(swagger: JsonObject, options: JsonObject): Promise<{ openapi: JsonObject }>;
}

export const formType = 'application/x-www-form-urlencoded';

/** The converter forgets a form field's `collectionFormat`, but copies an extension to the field's schema. */
export const collectionFormat = 'x-collectionFormat';

function keepForms(swagger: JsonObject): void {
  for (const pathItem of Object.values(mapAt(swagger, 'paths')).filter(isJsonObject)) {
    for (const operation of Object.values(pathItem).filter(isJsonObject)) {
      const listed = [...listAt(pathItem, 'parameters'), ...listAt(operation, 'parameters')];
      const shared = Object.values(mapAt(swagger, 'parameters'));
      for (const field of [...listed, ...shared].filter(isJsonObject)) {
        if (field.in === 'formData' && field.type === 'array')
          field[collectionFormat] = field.collectionFormat ?? 'csv';
      }
      // Given both kinds of form, the converter keeps only multipart, which an action cannot send.
      const consumes = [operation.consumes ?? swagger.consumes ?? []].flat();
      const needsFile = listed.map((each) => peek(swagger, each)).some((each) => each.type === 'file');
      if (consumes.includes(formType) && !needsFile) {
        operation.consumes = consumes.filter((type) => type !== 'multipart/form-data');
      }
    }
  }
}

/** Converts Swagger 2.0 to OpenAPI 3.0. It follows no reference out of the document. */
export async function fromSwagger(swagger: JsonObject, name: string): Promise<JsonObject> {
  const converter: Converter = createRequire(import.meta.url)('swagger2openapi');
  keepForms(swagger);
  // Without `text`, the converter first writes the whole document as YAML.
  const options = { patch: true, warnOnly: true, resolve: false, refSiblings: 'preserve', text: name };
  try {
    return (await converter.convertObj({ ...swagger, swagger: '2.0' }, options)).openapi;
  } catch (error) {
    throw new Fault(`${name} is not valid Swagger 2.0: ${causeOf(error)}`);
  }
}
