import scalestudy


module studies:
    snakefile:
        scalestudy.RULES
    config:
        scalestudy.configure(workflow, configfile="config/config.yaml")


use rule * from studies
