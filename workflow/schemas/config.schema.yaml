$schema: https://json-schema.org/draft/2020-12/schema
description: The composed Hydra configuration. conf/config.yaml explains each key.
type: object
additionalProperties: false
properties:
  name:
    $ref: "#/$defs/id"
    description: results/published is kept for `make publish`, so choose another name
    not: { type: string, pattern: "(?i)^published$" }
  title: { type: string }
  about: { type: string }
  datasets: { $ref: "#/$defs/ids" }
  methods: { $ref: "#/$defs/ids" }
  references: { $ref: "#/$defs/ids" }
  add_datasets: { $ref: "#/$defs/ids" }
  add_methods: { $ref: "#/$defs/ids" }
  add_metrics: { $ref: "#/$defs/ids" }
  seeds: { type: integer, minimum: 1, maximum: 1000 }
  test_fraction: { $ref: "#/$defs/fraction" }
  folds: { type: [integer, "null"], minimum: 2, maximum: 1000 }
  tuning_budget: { type: [integer, "null"], minimum: 0 }
  tuning_metric: { $ref: "#/$defs/id" }
  strict: { type: boolean }
  accelerator: { enum: [cpu, gpu, auto] }
  keep_models: { enum: [none, first, all] }
  sweep:
    type: [object, "null"]
    additionalProperties: false
    required: [method, setting, values]
    properties:
      method: { $ref: "#/$defs/id" }
      setting: { $ref: "#/$defs/setting" }
      values: { $ref: "#/$defs/values" }
  sweeps:
    type: object
    propertyNames: { $ref: "#/$defs/id" }
    additionalProperties:
      type: object
      additionalProperties: false
      required: [method, grid]
      properties:
        method: { $ref: "#/$defs/id" }
        datasets: { $ref: "#/$defs/ids" }
        grid:
          type: object
          minProperties: 1
          maxProperties: 2
          propertyNames: { $ref: "#/$defs/setting" }
          additionalProperties: { $ref: "#/$defs/values" }
  ablation:
    type: [object, "null"]
    additionalProperties: false
    required: [method, variants]
    properties:
      method: { $ref: "#/$defs/id" }
      datasets: { $ref: "#/$defs/ids" }
      variants:
        type: object
        minProperties: 1
        propertyNames: { type: string }
        additionalProperties: { type: object, minProperties: 1 }
  robustness:
    type: [object, "null"]
    additionalProperties: false
    properties:
      noise: { $ref: "#/$defs/values", items: { type: number, minimum: 0, maximum: 1 } }
      missing: { $ref: "#/$defs/values", items: { type: number, minimum: 0, exclusiveMaximum: 1 } }
      fraction: { $ref: "#/$defs/values", items: { type: number, exclusiveMinimum: 0, maximum: 1 } }
      methods: { $ref: "#/$defs/ids" }
      datasets: { $ref: "#/$defs/ids" }
  convergence:
    type: object
    additionalProperties: false
    properties:
      methods: { $ref: "#/$defs/ids" }
      datasets: { $ref: "#/$defs/ids" }
  reuse: { enum: [none, published] }
  protocol:
    description: Any other key is an argument of the protocol's class.
    type: object
    properties:
      name: { type: string }
      anchors: { $ref: "#/$defs/anchors" }
      append: { enum: [divide, scale] }
      noise: { type: number, minimum: 0, maximum: 1 }
  statistics:
    type: object
    additionalProperties: false
    properties:
      metrics: { $ref: "#/$defs/ids", minItems: 1 }
      test: { enum: [bonferroni_dunn, nemenyi, wilcoxon_holm] }
      paired_test: { enum: [null, corrected, plain] }
      control: { type: [string, "null"] }
      usual_control: { $ref: "#/$defs/id" }
      alpha: { $ref: "#/$defs/fraction" }
  tables:
    type: object
    additionalProperties: false
    properties:
      digits: { type: [integer, "null"], minimum: 0, maximum: 12 }
      datasets: { $ref: "#/$defs/ids" }
      methods: { $ref: "#/$defs/ids" }
      metrics: { $ref: "#/$defs/ids" }
      short_names: { type: object, additionalProperties: { type: string } }
      latex_titles: { type: object, additionalProperties: { type: string } }
      bare: { type: boolean }
      compact: { type: boolean }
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
  sections: { type: array, items: { enum: [printed, audit, recovery, literature, gain] } }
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
        choose_anchors: { type: boolean }
        other_keys: { type: [boolean, array], items: { type: string } }
        append: { enum: [divide, scale] }
        resources:
          if: { type: object, anyOf: [{ required: [mem_mb] }, { required: [runtime] }, { required: [gpu] }] }
          then:
            additionalProperties: false
            properties:
              mem_mb: { type: integer, minimum: 1 }
              runtime: { type: integer, minimum: 1 }
              gpu: { type: integer, minimum: 0 }
      additionalProperties:
        properties:
          tune: { type: [array, object], minItems: 1 }
          jointly: { type: boolean }
          stop_early: { type: boolean }
          by_dataset: { type: object, required: [default] }
  metric:
    type: object
    propertyNames:
      description: that id is taken by what every fit records
      not: { enum: [fit_seconds, tuning_seconds, loss] }
    additionalProperties:
      description: Any other key is an argument of the function.
      type: object
      required: [_target_, higher_is_better]
      properties:
        _target_: { type: string }
        title: { type: string }
        higher_is_better: { type: boolean }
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
        # The reading options are added here, from src/cdlearn/io/options.py.
$defs:
  id:
    description: ids become file names, so they hold letters, digits, _ and - only; put free text in `title`
    type: string
    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]{0,79}$
  ids: { type: array, uniqueItems: true, items: { $ref: "#/$defs/id" } }
  setting:
    description: it must name an argument of the method, or anchors
    type: string
    pattern: ^[A-Za-z][\w.]*$
  values: { type: array, minItems: 1, maxItems: 100, uniqueItems: true }
  fraction: { type: number, exclusiveMinimum: 0, exclusiveMaximum: 1 }
  anchors:
    description: it must be a whole number, or all
    anyOf: [{ type: integer, minimum: 0 }, { const: all }]
