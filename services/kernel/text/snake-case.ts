export const snakeCase = (name: string): string => name.replace(/(?<=[a-z\d])(?=[A-Z])|-/g, '_').toLowerCase();
