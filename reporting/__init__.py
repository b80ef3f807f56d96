"""Every figure, table and page.

`game_*` show one game, and `comparison_*` a comparison. `sweep_page` gathers a sweep's sections, which sort its rows
into `panels` and draw each as a `*_figure`, mostly by way of `chart`. `sweep_plots` gives users those figures alone.
`report` writes either `page`. `style` and `tables` hold the look of every figure and number.
"""
