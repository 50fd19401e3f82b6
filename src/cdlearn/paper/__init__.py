"""The reproduction of Tang and Jia (2025), from their slides and printed tables.

=========================================== ==========================================
In the paper                                In the code
=========================================== ==========================================
A concentration distribution [b, μ]         `cdlearn.datasets.ratings.from_ratings`
SJA_c, from JAFFE's ratings                 `cdlearn.datasets.public.pictures.sja_c`
The evidence e, and α = e + 1               `cdlearn.EvidenceNetwork`
The loss, AMSE                              `cdlearn.amse`
b = e / S and μ = c / S                     `cdlearn.CDLLD.predict_concentration`
The protocol that it states                 `cdlearn.experiment.protocols.paper`
Its tables, as printed                      `printed`
Its tables, as measured                     `tables`
A protocol under which much of the print    `inferred` and `rescoring`
comes out
The generalisation bound, and what sets μ   `audit`
=========================================== ==========================================

`literature` does the same for the scores that other papers print.
"""
