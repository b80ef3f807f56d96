"""Every figure, table and page.

`game_*` show one game. `sweep_page` gathers a sweep's sections, which sort its rows into `panels` and draw each as a
`chart`, often by way of `sweep_figure`, or as the `cost_figure` with its `point_labels`.
`report` writes either `page`. `style` and `tables` hold the look of every figure and number.
"""
