# @package _global_
name: ratings
datasets:
  [sja_c, sbu_c, omi_faces, emotion6_votes, brighter_eng, brighter_deu, worry_text, cs_norms, modality_norms,
   usda_foods, keller, water_quality]
methods: [anchored_10]
protocol: {name: fair}
dataset:
  brighter_eng: { split: rows }
  brighter_deu: { split: rows }
  cs_norms: { split: groups }
  usda_foods: { split: groups }
  keller: { split: groups }
