// The service's input rules, as they are usually written for Nest's ValidationPipe.
import { applyDecorators } from '@nestjs/common';
import { Transform, Type } from 'class-transformer';
import * as is from 'class-validator';

const Text = (max = 255) =>
  applyDecorators(
    Transform(({ value }) => (typeof value === 'string' ? value.trim().normalize() : value)),
    is.IsOptional(),
    is.MaxLength(max),
  );
const Decimal = (pattern: RegExp) =>
  applyDecorators(
    Transform(({ value }) => (typeof value === 'number' ? String(value) : value)),
    is.Matches(pattern),
  );
const Amount = () => applyDecorators(is.IsOptional(), Decimal(/^\d{1,15}(\.\d{1,4})?$/));
const Nested = (type: new () => object) =>
  applyDecorators(
    is.ValidateNested(),
    Type(() => type),
  );

class LineDto {
  @Text(128) sku?: string;
  @Text(500) name?: string;
  @Decimal(/^(?=.*[1-9])\d{1,12}(\.\d{1,6})?$/) quantity: string;
  @Text(16) unit?: string;
  @Decimal(/^\d{1,12}(\.\d{1,6})?$/) unitPrice: string;
  @Amount() discount?: string;
  @is.IsOptional() @is.IsObject() metadata?: Record<string, string>;
}

class AdjustmentDto {
  @is.IsIn(['shipping', 'fee', 'discount', 'rounding']) type: 'shipping';
  @Decimal(/^-?\d{1,15}(\.\d{1,4})?$/) amount: string;
  @Text() label?: string;
}

class CustomerDto {
  @Text() externalId?: string;
  @Text() name?: string;
  @Text() email?: string;
  @Text() phone?: string;
}

class AddressDto {
  @is.IsISO31661Alpha2() country: string;
  @Text() name?: string;
  @Text() company?: string;
  @Text() line1?: string;
  @Text() line2?: string;
  @Text() city?: string;
  @Text() region?: string;
  @Text() postalCode?: string;
  @Text() phone?: string;
}

export class OrderDto {
  @Text(128) externalId?: string;
  @is.IsISO4217CurrencyCode() currency: string;
  @is.IsOptional() @is.IsRFC3339() placedAt?: string;
  @Text(128) poNumber?: string;
  @Text(2000) note?: string;
  @Nested(CustomerDto) customer?: CustomerDto;
  @Nested(AddressDto) shippingAddress?: AddressDto;
  @Nested(AddressDto) billingAddress?: AddressDto;
  @is.ArrayNotEmpty() @is.ArrayMaxSize(2000) @Nested(LineDto) lines: LineDto[];
  @is.IsOptional() @is.ArrayMaxSize(50) @Nested(AdjustmentDto) adjustments?: AdjustmentDto[];
  @Amount() tax?: string;
  @is.IsOptional() @is.IsBoolean() pricesIncludeTax?: boolean;
  @is.IsOptional() @is.IsObject() metadata?: Record<string, string>;
  @Amount() expectedTotal?: string;
}

export class CancelDto {
  @Text(500) reason?: string;
}
