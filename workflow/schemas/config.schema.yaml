$schema: https://json-schema.org/draft/2020-12/schema
description: The composed Hydra configuration. conf/config.yaml explains each key.
type: object
additionalProperties: false
properties:
  name: { $ref: "#/$defs/id", not: { const: published } }
  title: { type: string }
  about: { type: string }
  datasets: { $ref: "#/$defs/ids" }
  methods: { $ref: "#/$defs/ids" }
  references: { $ref: "#/$defs/ids" }
  add_datasets: { $ref: "#/$defs/ids" }
  add_methods: { $ref: "#/$defs/ids" }
  seeds: { type: integer, minimum: 1, maximum: 1000 }
  test_fraction: { $ref: "#/$defs/fraction" }
  strict: { type: boolean }
  accelerator: { enum: [cpu, gpu, auto] }
  protocol:
    type: object
    additionalProperties: false
    properties:
      name: { enum: [paper, fair] }
      anchors: { $ref: "#/$defs/anchors" }
      append: { enum: [divide, scale] }
      noise: { type: number, minimum: 0, maximum: 1 }
  statistics:
    type: object
    additionalProperties: false
    properties:
      metrics:
        type: array
        minItems: 1
        uniqueItems: true
        items:
          enum: [chebyshev, clark, kl, cosine, canberra, intersection, background_mae, background_spearman]
      test: { enum: [bonferroni_dunn, nemenyi, wilcoxon_holm] }
      control: { $ref: "#/$defs/id" }
      alpha: { $ref: "#/$defs/fraction" }
  showcase:
    type: object
    additionalProperties: false
    properties:
      dataset: { $ref: "#/$defs/id" }
      methods: { $ref: "#/$defs/ids" }
      picture: { type: [string, "null"] }
  anchor_curve:
    type: object
    additionalProperties: false
    properties:
      datasets: { $ref: "#/$defs/ids" }
      methods: { $ref: "#/$defs/ids" }
  sections: { type: array, items: { enum: [printed, audit, recovery] } }
  method:
    type: object
    additionalProperties:
      description: Any other key is an argument of the class.
      type: object
      properties:
        _target_: { type: string }
        like: { type: string }
        predictions: { type: string }
        title: { type: string }
        sees: { type: string }
        anchors: { $ref: "#/$defs/anchors" }
        append: { enum: [divide, scale] }
      additionalProperties:
        properties:
          tune: { type: array, minItems: 1 }
          by_dataset: { type: object, required: [default] }
  dataset:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        like: { type: string }
        title: { type: string }
        split: { enum: [rows, groups, given] }
        file: { type: string }
        features: { type: string }
        labels: { type: [array, string] }
        ignore: { type: [array, string] }
        scale: { type: array, items: { type: number }, minItems: 2, maxItems: 2 }
        kind: { enum: [distributions, percentages, counts, ratings] }
        id: { type: string }
        group: { type: string }
        background: { type: string }
        sheet: { type: string }
        header_row: { type: integer, minimum: 0 }
        decimal: { enum: [".", ","] }
        encoding: { type: string }
$defs:
  id:
    description: ids become file names, so they hold letters, digits, _ and - only; put free text in `title`
    type: string
    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$
  ids: { type: array, uniqueItems: true, items: { $ref: "#/$defs/id" } }
  fraction: { type: number, exclusiveMinimum: 0, exclusiveMaximum: 1 }
  anchors:
    description: a whole number, or all
    anyOf: [{ type: integer, minimum: 0 }, { const: all }]
