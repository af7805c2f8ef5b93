<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="SR" InputFile="input.root" HistoPath="sr/">
  <Data HistoName="data"/>
  <Sample Name="signal" HistoName="signal">
    <NormFactor Name="mu" Val="1" Low="0" High="20"/>
    <HistoSys Name="jes" HistoNameHigh="signal_up" HistoNameLow="signal_down"/>
    <OverallSys Name="jes" Low="0.97" High="1.05"/>
  </Sample>
  <Sample Name="top" HistoName="top" NormalizeByTheory="True">
    <StatError Activate="True"/>
    <HistoSys Name="jes" HistoNameHigh="top_up" HistoNameLow="top_down"/>
    <NormFactor Name="k" Val="1" Low="0.1" High="5"/>
  </Sample>
  <Sample Name="boson" HistoName="boson" NormalizeByTheory="True">
    <StatError Activate="True" HistoName="boson_relative"/>
    <OverallSys Name="xsec" Low="0.85" High="1.2"/>
  </Sample>
  <Sample Name="fakes" HistoName="fakes" NormalizeByTheory="False">
    <ShapeSys Name="fake_rate" HistoName="fakes_relative"/>
  </Sample>
  <Sample Name="rare" HistoName="rare">
    <StatError Activate="False"/>
    <ShapeSys Name="rare_shape" HistoName="rare_relative" ConstraintType="Poisson"/>
  </Sample>
</Channel>
