import type { ProviderResponse } from '../contract/provider.ts';

const mark = '[redacted]';

/**
 * Hides credentials that a connector obtained or derived by itself, such as an access token. The executor knows only
 * those that came from `env`.
 */
export function conceal(response: ProviderResponse, secrets: readonly string[]): ProviderResponse {
  if (secrets.length === 0) return response;
  const forms = secrets.flatMap((secret) => [secret, encodeURIComponent(secret), secret.replaceAll('/', '\\/')]);
  const hide = (text: string) => forms.reduce((rest, form) => rest.replaceAll(form, mark), text);
  try {
    const text = JSON.stringify(response);
    if (!forms.some((form) => text.includes(JSON.stringify(form).slice(1, -1)))) return response;
    return JSON.parse(text, (_, value: unknown) => {
      if (typeof value === 'string') return hide(value);
      if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
      return Object.fromEntries(Object.entries(value).map(([name, member]) => [hide(name), member]));
    });
  } catch {
    // Nested too deeply to be searched.
    return { status: response.status, headers: {}, body: null };
  }
}
